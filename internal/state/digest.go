package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Digest names a list of texts in 32 hex digits. It is part of the stored format.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
