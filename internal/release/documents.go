package main

import (
	"os"
	"os/exec"
	"strings"
)

// documents reads what ships beside the program. It takes only files that git
// tracks, so a .env with passwords under deploy/ stays out.
func documents() ([]file, error) {
	names, err := output(exec.Command("git", "ls-files", "-z", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE*", "docs",
		"deploy/systemd", "deploy/kubernetes", "deploy/prometheus", "deploy/grafana", ":!*_test.*"))
	if err != nil {
		return nil, err
	}
	var files []file
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == 0 }) {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, content})
	}
	return files, nil
}
