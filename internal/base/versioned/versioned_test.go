package versioned

import (
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
)

func TestOnlyAWholeDocumentOfAKnownFormatIsRead(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":1,"files":["a"]}`:  "",
		`{"format":1,"fi1es":["a"]}`:  fault.CodeDamaged,
		`{"format":1,"files":["a"]}}`: fault.CodeDamaged,
		`{"files":["a"]}`:             fault.CodeDamaged,
		`{"format":2,"more":true}`:    "newer_format",
	} {
		var document struct {
			Format int      `json:"format"`
			Files  []string `json:"files"`
		}
		err := Decode("doc", []byte(text), 1, &document)
		if want == "" && (err != nil || len(document.Files) != 1) || want != "" && fault.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
