//go:build unix

package races_test

import (
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/hudictl/hudictl/internal/testkit/must"
)

// The table of a soak has a few registers, which writes overwrite and delete. Each write also adds a receipt,
// a row of its own, so that one that is lost shows even if its registers were soon overwritten.
const registers = 6

// snapshot is the state of the model, and what a read returns.
type snapshot struct {
	values [registers]string
	// receipts is the sum of their hashes.
	receipts uint64
}

func receiptOf(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}

// change sets some registers to its name, or deletes them.
type change struct {
	name      string
	registers []int
	deletes   bool
}

var tableModel = porcupine.Model{
	Init: func() any { return snapshot{} },
	Step: func(state, input, output any) (bool, any) {
		now := state.(snapshot)
		c, changes := input.(change)
		if !changes {
			return output == now, now
		}
		value := ""
		if !c.deletes {
			value, now.receipts = c.name, now.receipts+receiptOf(c.name)
		}
		for _, register := range c.registers {
			now.values[register] = value
		}
		return true, now
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%+v %+v", input, output) },
}

// history holds for each operation the time in which it must have taken effect.
type history struct {
	start time.Time

	mu         sync.Mutex
	operations []porcupine.Operation
	// staged holds the acknowledged writes that no commit has yet had to publish.
	staged    []porcupine.Operation
	abandoned []porcupine.Operation
}

func (h *history) now() int64 { return int64(time.Since(h.start)) }

// add ends an operation now, in one of the history's lists.
func (h *history) add(list *[]porcupine.Operation, operation porcupine.Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	operation.Return = h.now()
	*list = append(*list, operation)
}

// published ends the writes that were staged before a checkpoint began, once its commit has been acknowledged.
func (h *history) published(began int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.staged = slices.DeleteFunc(h.staged, func(write porcupine.Operation) bool {
		due := write.Return < began
		if due {
			write.Return = h.now()
			h.operations = append(h.operations, write)
		}
		return due
	})
}

// check takes the receipts that the table holds in the end. They tell which abandoned writes happened, at whatever
// time.
func (h *history) check(t *testing.T, receipts map[string]bool) (happened int) {
	for _, write := range h.abandoned {
		if receipts[write.Input.(change).name] {
			write.Return = math.MaxInt64
			h.operations, happened = append(h.operations, write), happened+1
		}
	}
	verdict, info := porcupine.CheckOperationsVerbose(tableModel, h.operations, patience)
	if verdict == porcupine.Ok {
		return happened
	}
	picture, err := os.CreateTemp("", "history-*.html")
	must.Do(t, err)
	defer picture.Close()
	must.Do(t, porcupine.Visualize(tableModel, info, picture))
	t.Errorf("the history of %d operations is %s; see %s", len(h.operations), verdict, picture.Name())
	return happened
}

func TestModelRefusesWhatATableMustNotDo(t *testing.T) {
	a, b := change{name: "a", registers: []int{0, 1}}, change{name: "b", registers: []int{0, 1}}
	both := receiptOf("a") + receiptOf("b")
	for name, read := range map[string]snapshot{
		"":                 {[registers]string{"b", "b"}, both},
		"a stale read":     {[registers]string{"a", "a"}, receiptOf("a")},
		"a lost write":     {[registers]string{"b", "b"}, receiptOf("b")},
		"half a write":     {[registers]string{"a", "b"}, both},
		"the wrong order":  {[registers]string{"a", "a"}, both},
		"a repeated write": {[registers]string{"b", "b"}, both + receiptOf("b")},
	} {
		operations := []porcupine.Operation{{Input: a, Call: 0, Return: 1}, {Input: b, Call: 2, Return: 3},
			{Output: read, Call: 4, Return: 5}}
		if accepted := porcupine.CheckOperations(tableModel, operations); accepted != (name == "") {
			t.Errorf("%q accepted: %t", name, accepted)
		}
	}
}
