package cluster

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/upkeep/rewrite"
	"github.com/hudictl/hudictl/timeline"
)

const (
	strategyPackage = "org.apache.hudi.client.clustering.run.strategy."
	sortAndSize     = strategyPackage + "SparkSortAndSizeExecutionStrategy"
	sortColumnsKey  = "hoodie.clustering.plan.strategy.sort.columns"
)

// plainStrategies are the classes of strategyPackage that only move rows into new groups, and sort them.
var plainStrategies = []string{
	"SparkSortAndSizeExecutionStrategy", "JavaSortAndSizeExecutionStrategy", "SparkSingleFileSortExecutionStrategy",
	"SparkBinaryCopyClusteringExecutionStrategy", "SparkStreamCopyClusteringExecutionStrategy",
}

// Record returns Hudi's plan, which Spark can carry out.
func (j *job) Record() any {
	strategy := &timeline.ClusteringStrategy{Class: sortAndSize, Params: map[string]string{}}
	if len(j.SortBy) > 0 {
		strategy.Params[sortColumnsKey] = strings.Join(j.SortBy, ",")
	}
	plan := &timeline.ClusteringPlan{Strategy: strategy, KeepsMeta: true}
	absolute := func(key string) string { return j.client.Store.Location() + "/" + key }
	for _, unit := range j.units {
		outputs := max(1, (unit.Size()+j.MaxFileSize-1)/j.MaxFileSize)
		group := timeline.ClusteringGroup{Metrics: rewrite.Metrics(unit), Outputs: int32(outputs)}
		for _, slice := range unit.Slices {
			group.Slices = append(group.Slices, rewrite.Describe(slice, absolute))
		}
		plan.Groups = append(plan.Groups, group)
	}
	return &timeline.ReplacePlan{Operation: kind.Operation, Clustering: plan}
}

// readPlan returns nil for a replacecommit that is no clustering.
func readPlan(ctx context.Context, h *history.History, instant timeline.Instant) (*timeline.ClusteringPlan, error) {
	requested := instant.Earlier(timeline.Requested)
	if file, _ := h.File(requested); file.Size == 0 {
		return nil, nil
	}
	record, err := history.Record[timeline.ReplacePlan](ctx, h, requested)
	if err != nil {
		return nil, err
	}
	return record.Clustering, nil
}

func sortColumns(plan *timeline.ClusteringPlan) []string {
	if plan == nil || plan.Strategy == nil {
		return nil
	}
	return strings.FieldsFunc(plan.Strategy.Params[sortColumnsKey], func(r rune) bool { return r == ',' || r == ' ' })
}

// planned returns the slices of a pending plan. It refuses one that asks for more than moving rows.
func planned(t rewrite.Table, at timeline.Time, plan *timeline.ClusteringPlan) (units []rewrite.Unit, _ error) {
	isPlain := func(name string) bool { return plan.Strategy.Class == strategyPackage+name }
	if plan.Strategy != nil && !slices.ContainsFunc(plainStrategies, isPlain) {
		return nil, fault.Refused.New("unsupported_strategy",
			"clustering %s is to be run by %s, which hudictl cannot follow: let its engine finish it, or %s",
			at, strings.TrimPrefix(path.Ext(plan.Strategy.Class), "."), kind.CancelAdvice(at))
	}
	for _, group := range plan.Groups {
		first := len(units)
		for _, named := range group.Slices {
			slice, found := t.Find(named)
			if !found {
				continue
			}
			if err := kind.CheckCovers(at, named, slice); err != nil {
				return nil, err
			}
			if len(units) == first || units[len(units)-1].Partition() != slice.Partition {
				units = append(units, rewrite.Unit{})
			}
			units[len(units)-1].Slices = append(units[len(units)-1].Slices, slice)
		}
	}
	return units, nil
}

// isSorted reports whether a unit is just what an active clustering by these columns, if any, made.
func isSorted(ctx context.Context, h *history.History, unit rewrite.Unit, sortBy []string) (bool, error) {
	at := unit.Slices[0].Start
	changed := slices.ContainsFunc(unit.Slices, func(s fileview.Slice) bool { return s.Start != at || len(s.Logs) > 0 })
	instant, _ := h.Active.Find(at)
	if len(sortBy) == 0 || changed || instant.Action != timeline.ActionReplaceCommit {
		return false, nil
	}
	plan, err := readPlan(ctx, h, instant)
	if err != nil || !slices.Equal(sortColumns(plan), sortBy) {
		return false, err
	}
	// Another engine may have sorted a partition in several parts.
	others := slices.DeleteFunc(slices.Clone(plan.Groups), func(g timeline.ClusteringGroup) bool {
		return len(g.Slices) == 0 || g.Slices[0].Partition != unit.Partition()
	})
	return len(others) == 1, nil
}
