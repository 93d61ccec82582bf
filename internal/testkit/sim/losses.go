package sim

import (
	"context"
	"slices"

	"github.com/hudictl/hudictl/table"
)

// lossNote is set while the table lacks files, and no script has been told that it does without them.
const lossNote = "loss"

// loseLastCommit removes the files of a commit that superseded none, so the table is as if it had written no row.
func loseLastCommit() command {
	return byHand("lose files", func(w *world) {
		commits := slices.Clone(w.model.commits)
		emptied := *commits[len(commits)-1]
		for _, file := range emptied.record.Files() {
			w.bucket.remove(file.Path)
		}
		emptied.puts, commits[len(commits)-1] = nil, &emptied
		w.stand(commits)
		w.memory.notes[lossNote] = string(emptied.instant.Time)
	})
}

func acceptLoss() command {
	return command{name: "repair --accept-loss", run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
		_, err := t.AcceptLoss(ctx, table.LossOptions{Wait: patience})
		if err == nil {
			p.whileAlive(func(w *world) { delete(w.memory.notes, lossNote) })
		}
		return err
	})}
}

func lossScenarios() []Scenario {
	return []Scenario{
		{Name: "repair of lost base files", before: append(loaded(), steps(insert(2, ""), loseLastCommit())...),
			command: acceptLoss(), on: only(Kinds[0])},
		{Name: "repair of lost logs", before: append(loaded(), steps(upsert(2, "", 0, 1), loseLastCommit())...),
			command: acceptLoss(), on: hasLogs},
	}
}
