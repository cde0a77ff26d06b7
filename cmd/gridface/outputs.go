package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
)

// inputFlags name, in any command, a file or folder that is read.
var inputFlags = []string{"config", "data", "gallery", "groups", "landmarks", "model", "pairs", "people", "probes", "teacher", "test", "test-landmarks", "test-people", "validate"}

// namedInputs lists the command's arguments, and the values of its inputFlags.
func namedInputs(c *cobra.Command, args []string) []string {
	inputs := slices.Clone(args)
	for _, name := range inputFlags {
		if flag := c.Flags().Lookup(name); flag != nil && flag.Changed {
			inputs = append(inputs, flag.Value.String())
		}
	}
	return inputs
}

// checkedWriter remembers the first failure, so that no print needs a check of its own.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(content []byte) (int, error) {
	written, err := w.Writer.Write(content)
	if w.err == nil {
		w.err = err
	}
	return written, err
}
