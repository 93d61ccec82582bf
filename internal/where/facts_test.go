package where

import (
	"testing"

	"github.com/hudictl/hudictl/internal/config"
)

func TestPartitionFacts(t *testing.T) {
	s := parseSchema(t, "city:string,n:int,fare:double")
	cfg, err := config.New(config.Spec{Name: "t", PartitionFields: []string{"city", "n"}})
	if err != nil {
		t.Fatal(err)
	}
	const null = "__HIVE_DEFAULT_PARTITION__"
	for _, c := range []struct{ path, source, want string }{
		{"city=a%2Fb/n=10", "city = 'a/b' and n > 9", "all"},
		{"city=lima/n=10", "city = 'osaka' or n is null", "none"},
		{"city=lima/n=10", "city = 'lima' and fare > 1", ""},
		{"city=lima/n=" + null, "n != 1", "none"},
		{"city=" + null + "/n=1", "city = ''", ""},
		{"city=" + null + "/n=1", "city is null", ""},
		{"city=default/n=1", "city is null", ""},
		{"city=a/b/n=1", "city = 'a/b'", ""},
	} {
		filter, err := Compile(c.source, s)
		facts := PartitionFacts(cfg, s, c.path)
		if err != nil || filter.Excludes(facts) != (c.want == "none") || filter.Includes(facts) != (c.want == "all") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
