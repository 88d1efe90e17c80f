package state

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"deltasync/internal/connector"
)

// File is a source file whose rows are all in the destination.
type File struct {
	Name string
	// Digest covers its bytes, and all that decided which rows and values they gave.
	Digest string
	// Stamp is what lets the source know its bytes again without reading them.
	Stamp string
	// Sentinel is the key of its last row, and FirstKey that of its first. Both are
	// empty if it had no rows, and FirstKey is in a record of format 1.
	Sentinel, FirstKey []byte
}

// Files returns the job's finished files. One whose record is damaged has no Digest.
func (s *Store) Files(ctx context.Context) (files []File, err error) {
	rows, err := s.rows(ctx, 2, `SELECT file_name, digest, witness, stamp FROM {files} WHERE table_key = ? AND job = ?`, s.key, s.job)
	for _, row := range rows {
		file := File{Name: string(row[0].Bytes), Stamp: string(row[3].Bytes)}
		last, first, _ := bytes.Cut(row[2].Bytes, []byte(" "))
		witness, lastErr := hex.AppendDecode(nil, last)
		if firstKey, err := hex.AppendDecode(nil, first); err == nil && lastErr == nil {
			file.Digest, file.Sentinel, file.FirstKey = string(row[1].Bytes), witness, firstKey
		}
		files = append(files, file)
	}
	return files, err
}

// SaveFile records a file, in place of any earlier one of its name.
func (s *Store) SaveFile(ctx context.Context, file File) error {
	return s.write(ctx, func(t *transaction) {
		t.checkEpoch(connector.SharedFence)
		deleteByHash(t, s.jobRows("{files}", "name_hash"), []string{file.Name})
		t.add(`INSERT INTO {files} (table_key, job, name_hash, file_name, digest, stamp, witness) VALUES (?, ?, ?, ?, ?, ?, ?)`,
			s.key, s.job, hashOf(file.Name), text(file.Name), text(file.Digest), text(file.Stamp), text(strings.TrimSpace(fmt.Sprintf("%x %x", file.Sentinel, file.FirstKey))))
	})
}

// ForgetFiles removes the records of these files.
func (s *Store) ForgetFiles(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return s.writeFenced(ctx, func(t *transaction) { deleteByHash(t, s.jobRows("{files}", "name_hash"), names) })
}

// ForgetAllFiles removes the records of the job's files, and those of its deliveries.
func (s *Store) ForgetAllFiles(ctx context.Context) error {
	return s.writeFenced(ctx, func(t *transaction) {
		t.add(`DELETE FROM {files} WHERE table_key = ? AND job = ?`, s.key, s.job)
		t.add(`DELETE FROM {deliveries} WHERE table_key = ? AND job = ?`, s.key, s.job)
	})
}
