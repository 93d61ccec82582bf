package commands

import (
	"context"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/table"
	"github.com/hudictl/hudictl/timeline"
)

func clusterCommand() *command {
	return &command{
		Name:    "cluster",
		Args:    "TABLE [INSTANT]",
		Summary: "merge small files, or sort each partition's rows",
		About: "Merges the file groups of a partition that are under half of --max-file-size. With --sort-by it rewrites " +
			"all of them in order. The rows stay as they are, and the old files stay until they are cleaned.\n\n" +
			aboutPendingPlans,
		Examples: []string{
			"hudictl cluster ./trips",
			"# Sorted files let `collect --where` and other readers skip most of them",
			"hudictl cluster ./trips --sort-by ts --partition city=lima",
			"hudictl cluster ./trips --cancel --yes",
		},
		Flags: append([]cli.Flag{
			cli.List("sort-by", "sort each partition's rows by these `COLUMNS`"),
			cli.Size("max-file-size", 120<<20, "make files of about this `SIZE`"),
		}, rewriteFlags()...),
		Run: onInstant(runCluster),
	}
}

func runCluster(ctx context.Context, s *session, t *table.Table, instant timeline.Time) error {
	done, err := t.Cluster(ctx, table.ClusterOptions{
		RewriteOptions: s.rewriteOptions(instant), SortBy: s.flags.List("sort-by"),
		MaxFileSize: max(1, s.flags.Int64("max-file-size")), // the library takes zero for its default
	})
	if err != nil {
		return err
	}
	return s.printRewrites("cluster", "clustering", done)
}
