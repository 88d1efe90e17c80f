package dtsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errEncrypted = errors.New("it is encrypted as a whole; save a copy with the ProtectionLevel DontSaveSensitive, and import that")

// decode reads one XML file.
func decode[T Package | Connection | projectParameters](files fs.FS, name string) (*T, error) {
	f, err := files.Open(name)
	if err != nil {
		return nil, unreadable(err)
	}
	defer f.Close()
	bounded := &io.LimitedReader{R: f, N: maxFileBytes + 1}
	decoder := xml.NewDecoder(transform.NewReader(bounded, unicode.BOMOverride(transform.Nop)))
	// The byte order mark has decided, whatever the declaration says.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	var document T
	err = xml.NewTokenDecoder(&limited{from: decoder}).Decode(&document)
	// The decoder's own messages quote the file, which may hold a password.
	switch syntax, malformed := errors.AsType[*xml.SyntaxError](err); {
	case bounded.N == 0:
		return nil, limitError{maxFileBytes >> 20, "MiB"}
	case errors.As(err, new(limitError)):
		return nil, err
	case malformed:
		return nil, fmt.Errorf("it is not valid XML, at line %d; open it in the designer and save it again", syntax.Line)
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is not XML; give a .dtsx file, an .ispac file or a project's folder")
	case errors.As(err, new(*strconv.NumError)):
		line, _ := decoder.InputPos()
		return nil, fmt.Errorf("a number or a switch at line %d is not one; open it in the designer and save it again", line)
	case err != nil:
		return nil, unreadable(err)
	}
	return &document, nil
}

func unreadable(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot read it: %w", err)
}

func readPackage(files fs.FS, name string) (*Package, error) {
	p, err := decode[Package](files, name)
	if err != nil {
		return nil, err
	}
	const upgrade = "upgrade it with the SSIS Package Upgrade Wizard of 2012 or later, and import the result"
	switch version := strings.TrimSpace(Find(p.Properties, "PackageFormatVersion")); {
	case p.XMLName.Local == "EncryptedData", p.Encrypted, p.Cipher != nil:
		return nil, errEncrypted
	case p.XMLName.Local != "Executable" || version == "":
		return nil, errors.New("it is XML, but not an SSIS package; give a .dtsx file, an .ispac file or a project's folder")
	case version == "2":
		return nil, errors.New("it is in the format of SSIS 2005; " + upgrade)
	case version == "3":
		return nil, errors.New("it is in the format of SSIS 2008; " + upgrade)
	case version == "4", version == "5":
		return nil, errors.New("it is in the format of a preview of SSIS 2012; " + upgrade)
	case version != "6" && version != "8":
		return nil, errors.New("its PackageFormatVersion is not 6 (SSIS 2012) or 8 (2014 onward); " + upgrade)
	}
	for i := range p.Parameters {
		v := &p.Parameters[i]
		v.Namespace, v.Value, v.Default = "$Package", v.Default, Saved{}
		if v.Sensitive {
			v.Value.Text = ""
		}
	}
	return p, nil
}

type projectParameters struct {
	XMLName    xml.Name
	Parameters []struct {
		Name       string  `xml:"Name,attr"`
		Properties []Named `xml:"Properties>Property"`
	} `xml:"Parameter"`
}

// variants gives the COM type of each of .NET's type codes, which projects use.
var variants = map[string]int{
	"3": 11, "5": 16, "6": 17, "7": 2, "9": 3, "10": 19, "11": 20, "12": 21, "13": 4, "14": 5, "15": 14, "16": 7, "18": 8,
}

func readParameters(files fs.FS, name string) ([]Variable, error) {
	document, err := decode[projectParameters](files, name)
	if err != nil {
		return nil, err
	}
	if document.XMLName.Local == "EncryptedData" {
		return nil, errEncrypted
	}
	var parameters []Variable
	for _, p := range document.Parameters {
		v := Variable{
			ID: Find(p.Properties, "ID"), Namespace: "$Project", Name: p.Name,
			Required: Find(p.Properties, "Required") == "1", Sensitive: Find(p.Properties, "Sensitive") == "1",
			Value: Saved{Variant: variants[Find(p.Properties, "DataType")]},
		}
		if !v.Sensitive {
			v.Value.Text = Find(p.Properties, "Value")
		}
		parameters = append(parameters, v)
	}
	return parameters, nil
}
