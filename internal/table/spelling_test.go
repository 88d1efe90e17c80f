package table

import (
	"slices"
	"testing"
)

func TestAfterAScanATimeIsAskedForOnlyInTheFormatsInUse(t *testing.T) {
	key := Key{{Spelling: Spelling{Time: new(TimeFormats)}}}
	all := func() (texts []string) {
		for _, v := range key[0].Spelling.All(TextValue("2026-01-31 02:00:00.5")) {
			texts = append(texts, string(v.Bytes))
		}
		return texts
	}
	key.Append(nil, Row{TextValue("2025-06-01T10:00:00.000Z")})
	if got := all(); len(got) != 30 {
		t.Errorf("before the scan has ended, got %d spellings, want 30", len(got))
	}
	key[0].Spelling.Time.Scanned()
	if got, want := all(), []string{"2026-01-31 02:00:00.5", "2026-01-31T02:00:00.500Z"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
