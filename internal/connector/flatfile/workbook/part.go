package workbook

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strconv"
	"unicode/utf16"

	"deltasync/internal/connector/flatfile/record"
)

// part is the XML of one file in the archive.
type part struct {
	io.ReadCloser
	decoder *xml.Decoder
	// taken counts the bytes of the present row or string, which the decoder holds in memory.
	taken int
}

func (b *Book) openPart(name string) (*part, error) {
	file := b.parts[string(bytes.ToLower([]byte(name)))]
	if file == nil {
		return nil, damaged(errors.New("it lacks the part " + strconv.Quote(name)))
	}
	content, err := file.Open()
	if err != nil {
		return nil, damaged(err)
	}
	p := &part{ReadCloser: content}
	p.decoder = xml.NewDecoder(p)
	return p, nil
}

var errTooLong = invalid("a row, a text or the list of styles is longer than the limit of %d MiB; save the sheet as CSV", record.MaxBytes>>20)

func (p *part) Read(b []byte) (int, error) {
	n, err := p.ReadCloser.Read(b)
	if p.taken += n; p.taken > record.MaxBytes {
		return 0, errTooLong
	}
	return n, err
}

// next returns the next element with this name, or io.EOF.
func (p *part) next(name string) (xml.StartElement, error) {
	for {
		p.taken = 0
		token, err := p.decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return xml.StartElement{}, err
		} else if err != nil {
			return xml.StartElement{}, damaged(err)
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == name {
			return start, nil
		}
	}
}

// content is what was found inside a cell or a shared string.
type content struct{ formula, value bool }

// appendText reads to the end of the named element, and appends its value or its
// runs of text, without their phonetic guides. Where a cell has both, inline picks the runs.
func (p *part) appendText(text []byte, name string, inline bool) ([]byte, content, error) {
	var found content
	var wanted, phonetic bool
	// source is the element, v or t, whose text has been taken.
	start, source := len(text), ""
	for {
		token, err := p.decoder.RawToken()
		switch token := token.(type) {
		case nil:
			return text, found, damaged(err)
		case xml.StartElement:
			local := token.Name.Local
			phonetic, found.formula = phonetic || local == "rPh", found.formula || local == "f"
			wanted = local == "v" || local == "t" && !phonetic
			if wanted && local != source {
				if wanted = len(text) == start || inline == (local == "t"); wanted {
					text, source, found.value = text[:start], local, true
				}
			}
		case xml.CharData:
			if wanted {
				text = append(text, token...)
			}
		case xml.EndElement:
			if token.Name.Local == name {
				return text, found, nil
			}
			wanted, phonetic = false, phonetic && token.Name.Local != "rPh"
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name && a.Name.Space == "" {
			return a.Value
		}
	}
	return ""
}

var escapes = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

// unescape restores what Excel writes as _x000D_, since XML would lose it.
func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	return escapes.ReplaceAllFunc(text, func(run []byte) []byte {
		var units []uint16
		for ; len(run) > 0; run = run[len("_x000D_"):] {
			unit, _ := strconv.ParseUint(string(run[2:6]), 16, 16) // the pattern has checked it
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}
