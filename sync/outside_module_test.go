package sync_test

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestTheManualsProgramRunsInAModuleOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	checkout, err := filepath.Abs("..")
	check(err)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		check(err)
		return string(text)
	}
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(read("docs/go.md"))[1]
	}

	// go mod tidy needs the network for the dependencies' tests. So the module starts
	// with the requirements and sums that tidy would copy from the checkout.
	requirements := regexp.MustCompile(`(?ms)^require \(.*?^\)`).FindAllString(read("go.mod"), -1)
	folder := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":  strings.Replace(block("gomod"), "../deltasync", strconv.Quote(checkout), 1) + strings.Join(requirements, "\n") + "\n",
		"go.sum":  read("go.sum"),
		"main.go": block("go"),
	} {
		check(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	db, err := sql.Open("sqlite", filepath.Join(folder, "erp.db"))
	check(err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE Inventory (InventId INTEGER PRIMARY KEY, Name TEXT); INSERT INTO Inventory VALUES (1, 'bolt'), (2, 'nut')")
	check(err)

	run := exec.CommandContext(t.Context(), "go", "run", ".")
	run.Dir, run.Env = folder, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if said, err := run.CombinedOutput(); err != nil || string(said) != "inserted 2 skipped 0\n" {
		t.Errorf("%v: %s", err, said)
	}
}
