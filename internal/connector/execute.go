package connector

import "errors"

// ErrOpenTransaction says that SQL given to Execute began a transaction and did not end it.
var ErrOpenTransaction = errors.New("it left a transaction open, which was rolled back; end it with COMMIT in the same statement")
