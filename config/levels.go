package config

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Levels holds a number for red, green and blue. Where all three are equal, it is written as one.
type Levels [3]float64

// Grey has one number for all three channels.
func Grey(level float64) Levels { return Levels{level, level, level} }

// IsGrey reports whether all three are equal.
func (l Levels) IsGrey() bool { return l == Grey(l[0]) }

func (l Levels) String() string {
	if l.IsGrey() {
		return fmt.Sprintf("%g", l[0])
	}
	return fmt.Sprintf("%g,%g,%g", l[0], l[1], l[2])
}

// ParseLevels reads one number or three, with commas or spaces between them.
func ParseLevels(text string) (levels Levels, err error) {
	fields := listItems(text)
	invalid := fmt.Errorf("must be one number, or three for red, green and blue, not %q", text)
	if len(fields) != 1 && len(fields) != len(levels) {
		return levels, invalid
	}
	for i := range levels {
		if levels[i], err = strconv.ParseFloat(fields[i%len(fields)], 64); err != nil {
			return levels, invalid
		}
	}
	return levels, nil
}

func listItems(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("[](), \t\r\n", r) })
}

// MarshalJSON writes a number, or a list of three.
func (l Levels) MarshalJSON() ([]byte, error) {
	if l.IsGrey() {
		return json.Marshal(l[0])
	}
	return json.Marshal([3]float64(l))
}

// UnmarshalJSON reads either.
func (l *Levels) UnmarshalJSON(text []byte) (err error) {
	*l, err = ParseLevels(string(text))
	return err
}
