package fault

// CodeMoved is the code of the errors that Moved returns.
const CodeMoved = "timeline_changed"

// Moved reports that another process changed the table between two steps of a reading, as by archiving, cleaning or a
// rollback. Nothing is wrong, and a new look at the table will do.
func Moved(format string, args ...any) error {
	return Busy.New(CodeMoved, format+"; run the command again", args...)
}

// IsMoved reports whether err is one that Moved returned, with no other code put over it.
func IsMoved(err error) bool { return err != nil && CodeOf(err) == CodeMoved }

// MaxLooks bounds LookAgain, since a busy table may never hold still.
const MaxLooks = 8

// LookAgain calls look until it gives an error that moved does not accept, or none. Most callers pass IsMoved.
func LookAgain(moved func(error) bool, look func() error) (err error) {
	for range MaxLooks {
		if err = look(); err == nil || !moved(err) {
			break
		}
	}
	return err
}
