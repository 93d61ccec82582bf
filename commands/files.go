package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func filesCommand() *command {
	return &command{
		Name:    "files",
		Args:    "TABLE",
		Summary: "list the data files of the latest snapshot",
		About: "With --format paths it prints the whole path of each base file, for a program that reads plain Parquet. " +
			"That is refused while logs hold changes that the base files lack.",
		Examples: []string{
			"hudictl files ./trips",
			"hudictl files ./trips --partitions",
			"hudictl files ./trips --format paths | xargs ls -l",
		},
		Flags: []cli.Flag{
			cli.Choice("format", "table", "the `FORMAT`", "table", "paths"),
			cli.Bool("partitions", "list each partition with the number and size of its files"),
			cli.Bool("read-optimized", "leave out the logs of a merge-on-read table"),
		},
		Run: onTable(runFiles),
	}
}

func isLog(f table.File) bool { return f.Type == "log" }

func runFiles(ctx context.Context, s *session, t *table.Table) error {
	if err := s.flags.Exclusive("partitions", "format"); err != nil {
		return err
	}
	files, err := t.Files(ctx)
	if err != nil {
		return err
	}
	if s.flags.Bool("read-optimized") {
		files = slices.DeleteFunc(files, isLog)
	}
	switch {
	case s.flags.String("format") == "paths":
		return s.printPaths(t.Location(), files)
	case s.json && s.flags.Bool("partitions"):
		return s.printJSON(partitionsOf(files))
	case s.json:
		return s.printJSON(files)
	case len(files) == 0:
		s.log.Info("the table has no data files")
		return nil
	}
	partitions, bytes := partitionsOf(files), int64(0)
	for _, p := range partitions {
		bytes += p.Bytes
	}
	if s.flags.Bool("partitions") {
		err = s.printPartitions(partitions)
	} else {
		err = s.printFiles(files, partitions)
	}
	s.log.Info(fmt.Sprintf("%s in %s, %s", phrase.Plural(len(files), "file"), phrase.Plural(len(partitions), "partition"),
		phrase.Bytes(bytes)))
	return err
}

// shownPartitions is how many of the largest partitions are summed up below the files.
const shownPartitions = 10

func (s *session) printFiles(files []table.File, partitions []partition) error {
	rows := make([][]string, len(files))
	for i, f := range files {
		rows[i] = []string{phrase.Bytes(f.Bytes), formatAge(f.Written), f.Type, f.Path}
	}
	err := s.printTable(rows, tty.Right("SIZE"), tty.Right("WRITTEN"), tty.Left("TYPE"), tty.Shrink("PATH"))
	if err != nil || partitions[0].Path == "" {
		return err
	}
	largest := slices.SortedStableFunc(slices.Values(partitions), func(a, b partition) int {
		return cmp.Compare(b.Bytes, a.Bytes)
	})
	for _, p := range largest[:min(len(largest), shownPartitions)] {
		s.log.Info(fmt.Sprintf("%s: %s, %s", p.Path, phrase.Plural(p.BaseFiles+p.Logs, "file"), phrase.Bytes(p.Bytes)))
	}
	if more := len(largest) - shownPartitions; more > 0 {
		s.log.Info(fmt.Sprintf("and %s, which --partitions lists", phrase.Plural(more, "smaller partition")))
	}
	return nil
}

func (s *session) printPartitions(partitions []partition) error {
	rows := make([][]string, len(partitions))
	for i, p := range partitions {
		rows[i] = []string{
			phrase.Bytes(p.Bytes), phrase.Count(p.BaseFiles), phrase.Count(p.Logs), phrase.Bytes(p.LogBytes),
			formatAge(p.Written), cmp.Or(p.Path, "."),
		}
	}
	return s.printTable(rows,
		tty.Right("SIZE"), tty.Right("BASE FILES"), tty.Right("LOGS"), tty.Right("IN LOGS"),
		tty.Right("WRITTEN"), tty.Shrink("PARTITION"))
}

func (s *session) printPaths(location string, files []table.File) error {
	if i := slices.IndexFunc(files, isLog); i >= 0 {
		return fault.Refused.New("unmerged_logs", "the base files lack the changes in logs such as %s: "+
			"read the table with `hudictl collect`, or give --read-optimized for the base files as they are", files[i].Path)
	}
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = strings.TrimSuffix(location, "/") + "/" + f.Path
		if s.screen.Terminal && !s.json {
			paths[i] = tty.Printable(paths[i])
		}
	}
	if s.json {
		return s.printJSON(paths)
	}
	return s.printLines(paths)
}

// partition sums up the files of one partition.
type partition struct {
	// Path is empty in a table without partitions.
	Path      string `json:"partition"`
	BaseFiles int    `json:"base_files"`
	Logs      int    `json:"logs"`
	// Bytes includes LogBytes.
	Bytes    int64 `json:"bytes"`
	LogBytes int64 `json:"log_bytes"`
	// Written is the time of its newest file.
	Written time.Time `json:"written"`
}

// partitionsOf sums up files that are ordered as Table.Files returns them.
func partitionsOf(files []table.File) []partition {
	partitions := []partition{}
	for i, file := range files {
		if i == 0 || file.Partition != files[i-1].Partition {
			partitions = append(partitions, partition{Path: file.Partition})
		}
		p := &partitions[len(partitions)-1]
		p.Bytes += file.Bytes
		if isLog(file) {
			p.Logs, p.LogBytes = p.Logs+1, p.LogBytes+file.Bytes
		} else {
			p.BaseFiles++
		}
		if file.Written.After(p.Written) {
			p.Written = file.Written
		}
	}
	return partitions
}
