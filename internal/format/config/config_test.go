package config_test

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/store"
)

func TestAnyTextSurvivesTheSyntax(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, value := rapid.StringN(1, 20, -1).Draw(t, "name"), rapid.String().Draw(t, "value")+`\uD83D\uDE00 ${x}😀`
		cfg, err := config.New(config.Spec{Name: name, Schema: value})
		if err != nil {
			t.Fatal(err)
		}
		back, err := config.Parse(cfg.Encode())
		if err != nil || back["hoodie.table.name"] != name || back["hoodie.table.create.schema"] != value {
			t.Fatalf("%q, %v", back, err)
		}
	})
}

func TestChecksumIsHudis(t *testing.T) {
	text := "hoodie.database.name=default\nhoodie.table.name=v6_simplekeygen_nonhivestyle\n" +
		"hoodie.table.checksum=616688896\n"
	if _, err := config.Parse([]byte(text)); err != nil {
		t.Error(err)
	}
	if _, err := config.Parse([]byte(strings.Replace(text, "v6", "v7", 1))); err == nil {
		t.Error("another name passes the checksum")
	}
}

func TestLoad(t *testing.T) {
	good := "hoodie.table.name=t\nhoodie.table.version=8\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  error
	}{
		"nothing":          {nil, fault.NoTable},
		"only the backup":  {map[string]string{config.BackupKey: good}, nil},
		"empty and backup": {map[string]string{config.Key: "", config.BackupKey: good}, nil},
		"empty":            {map[string]string{config.Key: ""}, fault.Failed},
		"a newer version":  {map[string]string{config.Key: good + "hoodie.table.version=10\n"}, fault.Refused},
	} {
		st, err := store.Open(t.Context(), t.TempDir(), store.Options{})
		for key, content := range c.files {
			err = errors.Join(err, st.Put(t.Context(), key, []byte(content)))
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := config.Load(t.Context(), st); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
}
