package flatfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// findFiles lists the files that the path stands for, in the order of their names.
func findFiles(o *options) ([]*file, error) {
	pattern := filepath.Clean(o.Path)
	// A file that is there is meant, even if it is called "Stock [1].csv".
	if info, err := os.Stat(pattern); err == nil {
		if !info.Mode().IsRegular() {
			return nil, invalid("source.file: %s is not a file; for the files of a folder, write %s", o.Path, filepath.Join(o.Path, "*.csv"))
		}
		return []*file{{options: o, path: pattern, name: asUTF8(filepath.Base(pattern)), info: info, listed: time.Now()}}, nil
	} else if errors.Is(err, fs.ErrPermission) {
		return nil, unreadableFolder(err)
	}
	folder := fixedFolder(pattern)
	rest, err := filepath.Rel(folder, pattern)
	if err != nil {
		return nil, invalid("source.file: %w", err)
	}
	rest = anyCase(filepath.ToSlash(rest))
	if _, err := path.Match(rest, ""); err != nil {
		return nil, invalid("source.file: %s is no valid glob; close each [ with ]", o.Path)
	}
	names, err := glob(folder, strings.Split(rest, "/"))
	if err != nil {
		return nil, unreadableFolder(err)
	}
	slices.Sort(names)
	var files []*file
	taken := map[string]bool{}
	for _, name := range names {
		f := &file{options: o, path: filepath.Join(folder, name), name: asUTF8(name)}
		// Excel's lock files, and hidden ones such as LibreOffice's and those of a copy under way.
		if base := path.Base(name); strings.HasPrefix(base, "~$") || base[0] == '.' && filepath.Base(pattern)[0] != '.' {
			continue
		}
		switch f.info, err = os.Stat(f.path); {
		case err != nil:
			return nil, invalid("source.file: %s", asUTF8(err.Error()))
		case taken[f.name]:
			return nil, invalid("source.file: two files go by the name %s, since one's is not UTF-8; rename one", f.name)
		case f.info.Mode().IsRegular():
			files, taken[f.name], f.listed = append(files, f), true, time.Now()
		}
	}
	return files, nil
}

func unreadableFolder(err error) error {
	return invalid("source.file: %s; let this user read the folder, or narrow the path", asUTF8(err.Error()))
}

// glob returns the paths below folder whose parts match the patterns. It stands in
// for fs.Glob, which passes over a folder that it cannot list or whose name is not UTF-8.
func glob(folder string, patterns []string) (names []string, err error) {
	if info, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch matches, _ := path.Match(patterns[0], entry.Name()); { // the pattern has been checked
		case !matches:
		case len(patterns) == 1:
			names = append(names, entry.Name())
		default:
			below, err := glob(filepath.Join(folder, entry.Name()), patterns[1:])
			if err != nil {
				return nil, err
			}
			for _, name := range below {
				names = append(names, entry.Name()+"/"+name)
			}
		}
	}
	return names, nil
}

// asUTF8 writes each byte that is not UTF-8 as in a URL, since no database would store it.
func asUTF8(name string) string {
	var out strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, "%%%02X", name[0])
		} else {
			out.WriteRune(r)
		}
		name = name[size:]
	}
	return out.String()
}

var globPieces = regexp.MustCompile(`\[[^]]*\]|\\.|[A-Za-z]`)

// anyCase lets *.csv find STOCK.CSV, as it does on Windows.
func anyCase(pattern string) string {
	if !strings.ContainsAny(pattern, "*?[") {
		return pattern
	}
	return globPieces.ReplaceAllStringFunc(pattern, func(piece string) string {
		if len(piece) > 1 {
			return piece
		}
		return "[" + strings.ToLower(piece) + strings.ToUpper(piece) + "]"
	})
}

// fixedFolder returns the longest front of a glob that stands for one folder.
func fixedFolder(pattern string) string {
	folder := filepath.Dir(pattern)
	for strings.ContainsAny(folder, "*?[") && folder != filepath.Dir(folder) {
		if _, err := os.Stat(folder); err == nil {
			break
		}
		folder = filepath.Dir(folder)
	}
	return folder
}
