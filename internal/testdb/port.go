package testdb

import (
	"errors"
	"net"
	"sync"
)

var givenPorts sync.Map

// FreePort returns a loopback port that nothing listens on, and never the same one twice.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	if err = errors.Join(err, listener.Close()); err != nil {
		return "", err
	}
	if _, given := givenPorts.LoadOrStore(port, true); given {
		return FreePort()
	}
	return port, nil
}
