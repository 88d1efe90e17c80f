package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var slashBeforeDrive = regexp.MustCompile(`^/[A-Za-z]:[/\\]`)

// pathOf returns the path in a URL. It is taken as written, with no escapes and
// no query, so that any file name can be pasted after the scheme.
func pathOf(url string) (string, error) {
	scheme, path, _ := strings.Cut(url, ":")
	if strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "///") {
		return "", invalid("a SQLite URL has no host; write sqlite:relative.db or sqlite:/absolute/path.db")
	}
	path = strings.TrimPrefix(path, "//")
	if slashBeforeDrive.MatchString(path) {
		path = path[1:]
	}
	if !strings.EqualFold(scheme, "sqlite") || path == "" || path == inMemory || strings.Contains(path, "\x00") {
		return "", invalid("a SQLite URL names a file; write sqlite:relative.db or sqlite:/absolute/path.db")
	}
	return path, nil
}

// realPath gives every spelling of a file one name, also before the file exists.
func realPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return absolute(resolved)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", invalid("%s: %w; check the path", path, err)
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", invalid("%s: its folder does not exist; check the path, or make the folder", path)
	}
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return absolute(filepath.Join(folder, filepath.Base(path)))
	case filepath.IsAbs(target):
		return realPath(target)
	}
	return realPath(filepath.Join(folder, target))
}

// absolute starts a relative path at the real working directory.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return "", invalid("%s: %w; give an absolute path", path, err)
	}
	if os.IsPathSeparator(path[0]) {
		// On Windows this is the root of the current drive.
		here = filepath.VolumeName(here)
	}
	return filepath.Join(here, path), nil
}
