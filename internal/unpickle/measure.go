package unpickle

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// What follows each opcode: so many bytes; a length of so many bytes, and then data; or so many lines.
var (
	fixedBytes  = byOpcode(map[int]string{1: "Khq\x80\x82", 2: "M\x83", 4: "Jjr\x84", 8: "G"})
	lengthBytes = byOpcode(map[int]string{1: "UC\x8a\x8c", 4: "TBX\x8b", 8: "\x8d\x8e\x96\x95"})
	lines       = byOpcode(map[int]string{1: "ILSVFgpP", 2: "ci"})
)

func byOpcode(opcodesByCount map[int]string) (counts [256]int) {
	for count, opcodes := range opcodesByCount {
		for _, opcode := range []byte(opcodes) {
			counts[opcode] = count
		}
	}
	return counts
}

// Opcodes, by their names in Python's pickle module.
const opStop, opLong, opLong4, opFrame = '.', 'L', 0x8b, 0x95

// longestInteger is in bytes. The library's time grows with the square of an integer's length.
const longestInteger = 1 << 13

var errTruncated = errors.New("the file is truncated: its pickle claims more than it holds")

// measure finds a pickle's end. The library allocates whatever a length claims, so each is checked here first.
func measure(content []byte) (int, error) {
	for at := 0; at < len(content); {
		opcode := content[at]
		at++
		if opcode == opStop {
			return at, nil
		}
		size, err := argumentSize(opcode, content[at:])
		if err != nil {
			return 0, err
		}
		if (opcode == opLong || opcode == opLong4) && size > longestInteger {
			return 0, errors.New("its pickle is damaged: it holds a number of thousands of digits")
		}
		at += size
	}
	return 0, errTruncated
}

// argumentSize is how much of what follows an opcode belongs to it.
func argumentSize(opcode byte, rest []byte) (int, error) {
	size := fixedBytes[opcode] + lengthBytes[opcode]
	if size > len(rest) {
		return 0, errTruncated
	}
	var length [8]byte
	copy(length[:], rest[:lengthBytes[opcode]])
	claimed := binary.LittleEndian.Uint64(length[:])
	if claimed > uint64(len(rest)-size) {
		return 0, errTruncated
	}
	if opcode != opFrame { // whose data are further opcodes
		size += int(claimed)
	}
	for range lines[opcode] {
		end := bytes.IndexByte(rest[size:], '\n')
		if end < 0 {
			return 0, errTruncated
		}
		size += end + 1
	}
	return size, nil
}
