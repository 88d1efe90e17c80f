// Package upgradetest opens state that a released deltasync wrote, and continues it.
//
// The fixtures never change. To record those of another release or database:
//
//	go test ./internal/upgradetest -run Record -release path/to/deltasync
package upgradetest
