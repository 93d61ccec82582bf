package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/commands/internal/cli"
	"github.com/hudictl/hudictl/commands/internal/tty"
	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/table"
)

func doctorCommand() *command {
	return &command{
		Name:    "doctor",
		Args:    "TABLE",
		Summary: "say what is wrong with a table, and which command fixes it",
		About: "Checks the properties, locks, timeline, markers and files of any engine's table, also one that no other " +
			"command can open. It writes nothing and takes no lease. It exits 4 if it finds a problem; work that is under way " +
			"is only a note.",
		Examples: []string{
			"hudictl doctor ./trips",
			"hudictl doctor ./trips --deep",
			"# For a monitor",
			"hudictl doctor ./trips --max-age 2h --json",
		},
		Flags: []cli.Flag{
			cli.Bool("deep", "also read every row, to find damaged files and duplicate keys"),
			cli.Duration("max-age", 0, "report a table whose last write is older than this `TIME`"),
		},
		Run: runDoctor,
	}
}

func runDoctor(ctx context.Context, s *session) error {
	how := table.DoctorOptions{Deep: s.flags.Bool("deep"), MaxAge: s.flags.Duration("max-age")}
	if s.flags.IsSet("max-age") && how.MaxAge == 0 {
		return cli.BadValue("--max-age is 0, which no table meets; give a time such as 2h")
	}
	found, err := table.Doctor(ctx, s.arg(0), s.tableOptions(), how)
	if err != nil {
		return err
	}
	switch {
	case s.json:
		err = s.printJSON(map[string]any{
			"healthy": len(found.Findings) == 0, "deep": how.Deep,
			"findings": s.spellFindings(found.Findings), "notes": s.spellFindings(found.Notes),
		})
	case s.flags.Bool("quiet"):
		err = s.printFindings(found.Findings)
	default:
		err = s.printFindings(slices.Concat(found.Findings, found.Notes))
	}
	switch {
	case err != nil || s.json && len(found.Findings) == 0:
		return err
	case len(found.Findings) > 0:
		return fault.Problems.New("problems", "found %s", phrase.Plural(len(found.Findings), "problem"))
	case how.Deep:
		s.say("No problems found.")
	default:
		s.say("No problems found. To read the rows too: %s", s.nextCommand("doctor", "--deep"))
	}
	return nil
}

// spelledRemedy is a remedy with a line that can be pasted, which is empty where only a person can act.
type spelledRemedy struct {
	Advice  string `json:"advice"`
	Command string `json:"command"`
}

// spelledFinding has the usual remedy beside its other fields, where a script looks for it.
type spelledFinding struct {
	Code     string   `json:"code"`
	Severity string   `json:"severity"`
	Summary  string   `json:"summary"`
	Instant  string   `json:"instant,omitempty"`
	Evidence []string `json:"evidence"`
	spelledRemedy
	Alternatives []spelledRemedy `json:"alternatives,omitempty"`
}

func (s *session) spellRemedy(remedy table.Remedy) spelledRemedy {
	lines := make([]string, len(remedy.Commands))
	for i, c := range remedy.Commands {
		lines[i] = s.nextCommand(c.Name, c.Args...)
	}
	return spelledRemedy{phrase.WithoutSecrets(remedy.Advice), strings.Join(lines, " && ")}
}

func (s *session) spellFindings(findings []table.Finding) []spelledFinding {
	spelled := make([]spelledFinding, len(findings))
	for i, f := range findings {
		spelled[i] = spelledFinding{
			Code: f.Code, Severity: string(f.Severity), Summary: phrase.WithoutSecrets(f.Summary),
			Instant: string(f.Instant), Evidence: []string{},
		}
		for _, line := range f.Evidence {
			spelled[i].Evidence = append(spelled[i].Evidence, phrase.WithoutSecrets(line))
		}
		for n, remedy := range f.Remedies {
			if n == 0 {
				spelled[i].spelledRemedy = s.spellRemedy(remedy)
			} else {
				spelled[i].Alternatives = append(spelled[i].Alternatives, s.spellRemedy(remedy))
			}
		}
	}
	return spelled
}

// shownEvidence is how many lines of a finding's evidence a person is shown.
const shownEvidence = 12

func (s *session) printFindings(findings []table.Finding) error {
	styles := map[string]tty.Style{"error": tty.Red, "warning": tty.Yellow, "note": tty.Green}
	var lines []string
	for _, f := range findings {
		severity := s.screen.Paint(styles[string(f.Severity)], string(f.Severity))
		lines = append(lines, fmt.Sprintf("%s: %s [%s]", severity, tty.Message(f.Summary), f.Code))
		for _, line := range f.Evidence[:min(len(f.Evidence), shownEvidence)] {
			lines = append(lines, "  - "+tty.Message(line))
		}
		if more := len(f.Evidence) - shownEvidence; more > 0 {
			lines = append(lines, fmt.Sprintf("  - and %s more, which --json lists", phrase.Count(more)))
		}
		for _, remedy := range f.Remedies {
			spelled := s.spellRemedy(remedy)
			lines = append(lines, "  "+tty.Printable(spelled.Advice))
			if spelled.Command != "" {
				lines = append(lines, "    "+tty.Printable(spelled.Command))
			}
		}
		lines = append(lines, "")
	}
	return s.printLines(lines)
}

// doctorCodes are those of the errors that come from the table's state, rather than from the call.
var doctorCodes = []string{
	fault.CodeDamaged, "missing_file", "future_instant", "restore_pending", "pending_compaction", "pending_clustering",
	"lease_held",
}

// withDoctor returns an error's message, which ends by naming doctor if that can say more.
func (s *session) withDoctor(err error) string {
	if s.arg(0) == "" || !slices.Contains(doctorCodes, fault.CodeOf(err)) {
		return err.Error()
	}
	return err.Error() + "; `" + s.nextCommand("doctor") + "` says more"
}
