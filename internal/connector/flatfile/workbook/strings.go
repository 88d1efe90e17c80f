package workbook

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"deltasync/internal/spill"
)

// sharedStrings is the table that cells of text point into. It is read only as
// far as they do, and what is past its share of memory goes to temporary files.
type sharedStrings struct {
	book *Book
	part *part
	// count is how many have been read. The first of them end in text at ends.
	count int
	text  []byte
	ends  []uint32
	// spilledPlaces has the start and size in spilledText of each of the others.
	spilledText, spilledPlaces spill.File
	one                        []byte
}

const (
	stringsInMemory = 8 << 20
	placeBytes      = 16
)

func (s *sharedStrings) append(dst []byte, index int) ([]byte, error) {
	for s.count <= index {
		if err := s.readNext(); err != nil {
			return dst, err
		}
	}
	if index == 0 && len(s.ends) > 0 {
		return append(dst, s.text[:s.ends[0]]...), nil
	} else if index < len(s.ends) {
		return append(dst, s.text[s.ends[index-1]:s.ends[index]]...), nil
	}
	var place [placeBytes]byte
	if _, err := s.spilledPlaces.ReadAt(place[:], int64(index-len(s.ends))*placeBytes); err != nil {
		return dst, err
	}
	start, size := int64(binary.BigEndian.Uint64(place[:])), int(binary.BigEndian.Uint64(place[8:]))
	dst = slices.Grow(dst, size)
	_, err := s.spilledText.ReadAt(dst[len(dst):len(dst)+size], start)
	return dst[:len(dst)+size], err
}

func (s *sharedStrings) readNext() (err error) {
	if s.part == nil {
		if s.part, err = s.book.openPart(s.book.stringsPart); err != nil {
			return err
		}
	}
	if _, err := s.part.next("si"); errors.Is(err, io.EOF) {
		return damaged(errors.New("a cell points to a text that is not there"))
	} else if err != nil {
		return err
	}
	if s.one, _, err = s.part.appendText(s.one[:0], "si", true); err != nil {
		return err
	}
	text := unescape(s.one)
	if s.count++; len(s.text)+4*len(s.ends) < stringsInMemory {
		s.text = append(s.text, text...)
		s.ends = append(s.ends, uint32(len(s.text)))
		return nil
	}
	place := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(s.spilledText.Size())), uint64(len(text)))
	return errors.Join(s.spilledPlaces.Append(place), s.spilledText.Append(text))
}

func (s *sharedStrings) close() {
	if s.part != nil {
		s.part.Close()
	}
	s.spilledText.Close()
	s.spilledPlaces.Close()
}
