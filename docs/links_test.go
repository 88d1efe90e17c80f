package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	fenced      = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(text), "")
}

// anchors spells a page's headings as GitHub does.
func anchors(t *testing.T, page string) map[string]bool {
	t.Helper()
	all := map[string]bool{}
	for _, title := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		all[strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")] = true
	}
	return all
}

func pages(t *testing.T, pattern string) []string {
	t.Helper()
	found, err := filepath.Glob(pattern)
	if len(found) == 0 {
		t.Fatalf("no page matches %s: %v", pattern, err)
	}
	return found
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	for _, page := range append(pages(t, "*.md"), pages(t, "../*.md")...) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !anchors(t, target)[anchor] {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	index := prose(t, "README.md")
	for _, page := range pages(t, "*.md") {
		if page != "README.md" && !strings.Contains(index, "]("+page) {
			t.Errorf("the index lacks %s", page)
		}
	}
}
