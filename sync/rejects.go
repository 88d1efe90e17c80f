package sync

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
	"unicode/utf8"

	"deltasync/internal/redact"
	"deltasync/internal/table"
)

// rejection is a refused row, by where it lies.
type rejection struct {
	refusal
	rows     table.Rows
	position int
}

// checkRejected fails if the run may not go on without these rows.
func (d *delivery) checkRejected(rejected []rejection) error {
	if len(rejected) == 0 {
		return nil
	}
	for _, r := range rejected {
		if errors.Is(r.reason, errDuplicate) && !d.rejectsConflicts() {
			return d.rowError(r, d.pairs.duplicateRemedy())
		}
		if r.fatal() {
			return d.rowError(r, "")
		}
	}
	switch first := rejected[0]; {
	case d.job.Rejects.File != "" && d.rejects.hasRoom(len(rejected)):
		return nil
	case d.job.Rejects.File != "":
		return d.tooManyRejects(rejected)
	case d.batch.inOrder:
		return d.rowError(first, "the feed keeps this version even if the row is corrected, so make the destination take it or set rejects.file")
	default:
		return d.rowError(first, first.advice())
	}
}

// fatal reports whether the row fails the run, rejects file or not.
func (r refusal) fatal() bool {
	flaw, ok := errors.AsType[table.Flaw](r.reason)
	return ok && flaw.Fatal
}

// advice is what to do about a refused row, for a job that has no rejects file.
func (r refusal) advice() string { return cmp.Or(r.remedy, "correct the row") + " or set rejects.file" }

func (r Rejects) overMax() string {
	return fmt.Sprintf("more than %d rows were refused; correct them or raise rejects.max", r.Max)
}

func (p *pass) tooManyRejects(rejected []rejection) error {
	return p.rowError(rejected[len(rejected)-1], p.job.Rejects.overMax())
}

func (p *pass) rowError(r rejection, remedy string) error {
	row, err := r.rows.At(r.position)
	if err != nil {
		return err
	}
	return failedRowError{r.at(p.pairs.label(row), remedy)}
}

// failedRowError is the error of a run that a refused row has ended.
type failedRowError struct{ error }

func (f failedRowError) Unwrap() error { return f.error }

// at is the error for the refusal of the row with this label.
func (r refusal) at(label, remedy string) error {
	column := ""
	if r.column != "" {
		column = "column " + r.column + ": "
	}
	if r.fatal() {
		return fmt.Errorf("row %s: %s%w", label, column, r.redacted())
	}
	return fmt.Errorf("row %s: %s%w; %s", label, column, r.redacted(), remedy)
}

// rejectLine is one line of the rejects file.
type rejectLine struct {
	Time        time.Time                  `json:"time"`
	Job         string                     `json:"job"`
	Destination string                     `json:"destination"`
	RunID       string                     `json:"run_id"`
	Key         map[string]json.RawMessage `json:"key"`
	Column      string                     `json:"column"`
	Reason      string                     `json:"reason"`
	Row         map[string]json.RawMessage `json:"row"`
}

// noteRejected puts rows on the disk, which must happen before their range commits.
func (p *pass) noteRejected(rejected []rejection) error {
	if len(rejected) == 0 {
		return nil
	}
	err := p.rejects.append(len(rejected), func(i int) (rejectLine, error) {
		r := rejected[i]
		row, err := r.rows.At(r.position)
		line := rejectLine{
			Time: time.Now().UTC(), Job: p.job.Name, Destination: p.job.Destination.Table, RunID: p.plan.RunID,
			Column: r.column, Reason: p.job.nameVariables(redact.Reveal(r.reason)), Key: map[string]json.RawMessage{}, Row: map[string]json.RawMessage{},
		}
		for n, v := range row {
			name := p.pairs.to[n].Name
			if line.Row[name] = jsonValue(v); n < len(p.pairs.key) {
				line.Key[name] = line.Row[name]
			}
		}
		for _, constant := range p.pairs.scope {
			line.Key[constant.Column.Name] = jsonValue(constant.Value)
		}
		return line, err
	})
	if errors.Is(err, errNoRoom) {
		return p.tooManyRejects(rejected)
	}
	if err != nil {
		return fmt.Errorf("rejects.file: %w", err)
	}
	return nil
}

// jsonValue writes as a string all that a JSON reader might round or garble.
func jsonValue(v table.Value) json.RawMessage {
	switch {
	case v.Kind == table.Null:
		return json.RawMessage("null")
	case v.Kind == table.Bool || v.Kind == table.Int && v.Int >= -1<<53 && v.Int <= 1<<53 || v.Kind == table.Float && v.Finite():
		return table.AppendText(nil, v)
	case v.Kind == table.Text && !utf8.Valid(v.Bytes):
		v.Kind = table.Binary
	}
	quoted, _ := json.Marshal(string(table.AppendText(nil, v))) // a string always marshals
	return quoted
}

// rejectsFile is opened at the first reject, so a clean run leaves no file.
type rejectsFile struct {
	Rejects

	mu   sync.Mutex
	file *os.File
	// stream says that the file is a pipe, a terminal or a standard stream, with no disk to wait for.
	stream  bool
	counted int64
}

var errNoRoom = errors.New("over rejects.max")

func (f *rejectsFile) hasRoom(rows int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fits(rows)
}

func (f *rejectsFile) fits(rows int) bool { return f.Max == 0 || f.counted+int64(rows) <= f.Max }

func (f *rejectsFile) append(rows int, line func(i int) (rejectLine, error)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.fits(rows) {
		return errNoRoom
	}
	if err := f.open(); err != nil {
		return err
	}
	// Each write ends with a line, so jobs that share the file never mix theirs.
	out := bufio.NewWriterSize(f.file, 64<<10)
	for i := range rows {
		entry, err := line(i)
		if err != nil {
			return err
		}
		text, err := json.Marshal(entry)
		if err == nil && out.Available() <= len(text) {
			err = out.Flush()
		}
		if err == nil {
			_, err = out.Write(append(text, '\n'))
		}
		if err != nil {
			return err
		}
	}
	f.counted += int64(rows)
	if err := out.Flush(); err != nil || f.stream {
		return err
	}
	return f.file.Sync()
}

func (f *rejectsFile) open() error {
	if f.file != nil {
		return nil
	}
	if f.file = standardStream(f.File); f.file != nil {
		f.stream = true
		return nil
	}
	if info, err := os.Stat(f.File); err == nil && !info.Mode().IsRegular() {
		f.stream = true
		f.file, err = os.OpenFile(f.File, os.O_WRONLY, 0)
		return err
	}
	file, err := os.OpenFile(f.File, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	f.file = file
	// A new file outlasts a power cut only once its folder is on the disk. Windows
	// can neither do that nor needs to.
	if folder, err := os.Open(filepath.Dir(f.File)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	// A kill may have torn the last line. Its range did not commit, so the row
	// comes again, and must not be joined to the torn part.
	last := make([]byte, 1)
	if _, err = file.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	return err
}

func (f *rejectsFile) close() {
	if f.file != nil && f.file != os.Stdout && f.file != os.Stderr {
		_ = f.file.Close() // every append was synced
	}
}
