package config

import (
	"fmt"
	"maps"
	"slices"
)

// Table holds the choices that a setting can name, such as the backbones. Check refuses any other name.
type Table[T any] struct {
	kind    string
	entries map[string]T
}

// tables lists the names of each kind. A kind is missing if the program does not link the package that builds it.
var tables = map[string]func() []string{}

// NewTable makes the table for the settings that have the tag validate:"in=KIND".
func NewTable[T any](kind string) *Table[T] {
	t := &Table[T]{kind, map[string]T{}}
	tables[kind] = t.Names
	return t
}

// Add is for init functions. It panics if the name is taken.
func (t *Table[T]) Add(name string, entry T) {
	if _, taken := t.entries[name]; taken {
		panic(fmt.Sprintf("there already is a %s named %q", t.kind, name))
	}
	t.entries[name] = entry
}

// Get takes a name from settings that have passed Check, and panics for any other.
func (t *Table[T]) Get(name string) T {
	entry, found := t.entries[name]
	if !found {
		panic(fmt.Sprintf("there is no %s named %q: the settings were not checked", t.kind, name))
	}
	return entry
}

// Names are in alphabetical order.
func (t *Table[T]) Names() []string { return slices.Sorted(maps.Keys(t.entries)) }
