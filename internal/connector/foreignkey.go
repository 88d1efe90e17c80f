package connector

// ForeignKey leads from one table to another, each named as its Shape names it.
type ForeignKey struct{ Child, Parent string }
