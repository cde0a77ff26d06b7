// Package weightfile tells the formats of weight files apart, and reads and writes safetensors.
package weightfile

import (
	"bytes"
	"io"
	"os"
)

// Format is what a file's first bytes say that it is.
type Format int

// The formats.
const (
	Unknown Format = iota
	TooShort
	Safetensors
	Zip    // TorchScript, or torch.save since PyTorch 1.6
	Pickle // torch.save before that
	ONNX
)

// lengthBytes is the size of the number that opens a safetensors file: the length of its JSON header.
const lengthBytes = 8

// FormatOf tells the format of a file that starts so.
func FormatOf(start []byte) Format {
	switch {
	case len(start) > lengthBytes && start[lengthBytes] == '{':
		return Safetensors
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return Zip
	case bytes.HasPrefix(start, []byte("\x80\x02")):
		return Pickle
	case len(start) <= lengthBytes:
		return TooShort
	case start[0] == '\x08': // the tag of its first field, the version
		return ONNX
	}
	return Unknown
}

// ReadStart reads what FormatOf needs, so that a large file of another kind can be refused unread.
func ReadStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, lengthBytes+1))
}
