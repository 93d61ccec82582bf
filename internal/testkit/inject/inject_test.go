package inject

import (
	"errors"
	"testing"
)

func TestRulesActOnTheRequestsTheyName(t *testing.T) {
	// One letter a request: . untouched, f failed, l applied but its reply lost.
	for text, want := range map[string]string{
		"":                               ".....",
		"fail * *":                       "f....",
		"fail put * n=2":                 "..f..",
		"lose put,create *.commit":       "..l..",
		"fail * .hoodie/* n=2+":          "..fff",
		"lose create *; fail get * n=2+": "...lf",
		"fail writes * n=2+":             "..ff.",
		"fail put * n=3":                 ".....",
	} {
		plan, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, r := range [][2]string{
			{"get", ".hoodie/a"}, {"put", "p/x.parquet"}, {"put", ".hoodie/t/1.commit"}, {"create", ".hoodie/t/2.commit"},
			{"get", ".hoodie/a"},
		} {
			applied := false
			err := plan.Request(t.Context(), r[0], r[1], func() error { applied = true; return nil })
			got += map[[2]bool]string{{true, false}: ".", {false, true}: "f", {true, true}: "l"}[[2]bool{applied,
				errors.Is(err, ErrInjected)}]
		}
		if got != want || plan.Tripped() != (want != ".....") {
			t.Errorf("%q: got %s (tripped: %t), want %s", text, got, plan.Tripped(), want)
		}
	}
}

func TestMistypedRulesAreRefused(t *testing.T) {
	for _, text := range []string{"fail *", "explode * *", "fail * * n=0", "fail * * nth=2", "pause-before * *",
		"fail * * gate=g"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
