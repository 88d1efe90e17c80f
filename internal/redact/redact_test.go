package redact

import (
	"errors"
	"fmt"
	"testing"
)

func TestKeysLeaveTextsAndPathsStay(t *testing.T) {
	for text, want := range map[string]string{
		`row id=-17: column a: too long`:                   `row id=…: column a: too long`,
		`row a="x\", y: z"…, b=true, c=1.5: no`:            `row a=…, b=…, c=…: no`,
		`row at=2024-01-31 02:00:00.5+01:00, b=0xff: no`:   `row at=…, b=…: no`,
		`row u=deadbeef-0000-4000-8000-000000000000: no`:   `row u=…: no`,
		`in/year=2025/a.csv: set sslmode=disable; a = "b"`: `in/year=2025/a.csv: set sslmode=disable; a = "b"`,
	} {
		if got := Keys(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRevealPutsValuesBackInAWrappedError(t *testing.T) {
	const full = `invalid input syntax for type integer: "x"`
	err := fmt.Errorf("source: %w; mend it", Error(Message(full), errors.New(full)))
	if got, want := err.Error(), "source: invalid input syntax for type integer …; mend it"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := Reveal(err), "source: "+full+"; mend it"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
