package jobfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"deltasync/sync"
)

func TestBeforeAndAfterAreListsOfStatements(t *testing.T) {
	t.Setenv("TOKEN", "hunter22")
	load := func(settings string) (File, error) {
		path := filepath.Join(t.TempDir(), "jobs.yaml")
		text := "jobs:\n  j:\n    source: {url: 'sqlite:a', table: a}\n    destination: {url: 'sqlite:b', table: b}\n    " + settings
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	file, err := load("before: [{source: 'CALL a(${TOKEN})'}, {destination: CALL b()}]\n    after: [{destination: ANALYZE}]")
	if err != nil {
		t.Fatal(err)
	}
	j := file.Jobs[0]
	if !slices.Equal(j.Before, []sync.Statement{{Source: "CALL a(hunter22)"}, {Destination: "CALL b()"}}) ||
		!slices.Equal(j.After, []sync.Statement{{Destination: "ANALYZE"}}) || j.Variables["TOKEN"] != "hunter22" {
		t.Errorf("got %v, %v and %v", j.Before, j.After, j.Variables)
	}
	for settings, want := range map[string]string{
		"after: ANALYZE":                        "after must be a list",
		"after: [ANALYZE]":                      "an item of after must be",
		"before: [{source: a, destination: b}]": "an item of before must be",
		"before: [{sorce: a}]":                  "did you mean source?",
	} {
		if _, err := load(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}
