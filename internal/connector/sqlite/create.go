package sqlite

import (
	"errors"
	"fmt"
	"os"
)

// createPrivately makes a missing file, which SQLite takes for an empty database.
// SQLite itself would let everyone read it, and gives its journals the same mode.
func createPrivately(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	switch {
	case errors.Is(err, os.ErrExist):
		return nil
	case err != nil:
		return fmt.Errorf("%w; check the rights on its folder", err)
	}
	return file.Close()
}
