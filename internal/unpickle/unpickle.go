// Package unpickle reads Python pickles as plain data. No class in them is looked up or run.
package unpickle

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"
)

// Object stands for any class, and for whatever calling it would have made.
type Object struct {
	Class string // as module.name
	Args  []any
	State any
}

// Call records a call.
func (o *Object) Call(args ...any) (any, error) { return &Object{Class: o.Class, Args: args}, nil }

// PyNew records a construction.
func (o *Object) PyNew(args ...any) (any, error) { return o.Call(args...) }

// PySetState records the object's state.
func (o *Object) PySetState(state any) error {
	o.State = state
	return nil
}

// Set drops an item of a dictionary of an unknown class.
func (*Object) Set(_, _ any) {}

// Append drops an item of a list of an unknown class.
func (*Object) Append(any) {}

// Persistent is the class of the objects that stand for data stored outside the pickle.
const Persistent = "persistent"

// Pickle is what Load read.
type Pickle struct {
	Value      any
	Persistent []*Object // all of that class, wherever in Value they are
	Rest       []byte    // what follows the pickle
}

// Load reads the first pickle in content.
func Load(content []byte) (loaded Pickle, err error) {
	size, err := measure(content)
	if err != nil {
		return loaded, err
	}
	loaded.Rest = content[size:]
	defer func() { // the library panics on some malformed input
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its pickle is damaged: %v", cause)
		}
	}()
	unpickler := pickle.NewUnpickler(bytes.NewReader(content[:size]))
	unpickler.FindClass = func(module, name string) (any, error) { return &Object{Class: module + "." + name}, nil }
	unpickler.PersistentLoad = func(id any) (any, error) {
		object := &Object{Class: Persistent, Args: Items(id)}
		loaded.Persistent = append(loaded.Persistent, object)
		return object, nil
	}
	if loaded.Value, err = unpickler.Load(); err != nil {
		err = fmt.Errorf("its pickle is damaged: %w", err)
	}
	return loaded, err
}

// The opcodes by what follows them: bytes, a length of so many bytes and then data, or lines.
var (
	fixedArguments = map[int]string{1: "Khq\x80\x82", 2: "M\x83", 4: "Jjr\x84", 8: "G"}
	sizedArguments = map[int]string{1: "UC\x8a\x8c", 4: "TBX\x8b", 8: "\x8d\x8e\x96\x95"}
	lineArguments  = map[int]string{1: "ILSVFgpP", 2: "ci"}
)

// measure finds a pickle's end. The library allocates whatever a length claims, so each is checked here first.
func measure(content []byte) (int, error) {
	const stop, frame = '.', 0x95
	byOpcode := func(table map[int]string) (counts [256]int) {
		for count, opcodes := range table {
			for _, opcode := range []byte(opcodes) {
				counts[opcode] = count
			}
		}
		return counts
	}
	fixed, sized, lines := byOpcode(fixedArguments), byOpcode(sizedArguments), byOpcode(lineArguments)
	for at := 0; at < len(content); {
		opcode := content[at]
		if at++; opcode == stop {
			return at, nil
		}
		at += fixed[opcode] + sized[opcode]
		if at > len(content) {
			break
		}
		var length uint64
		for i := range sized[opcode] {
			length = length<<8 | uint64(content[at-1-i])
		}
		if length > uint64(len(content)-at) {
			break
		} else if opcode != frame {
			at += int(length)
		}
		for range lines[opcode] {
			at += bytes.IndexByte(content[at:], '\n') + 1
		}
	}
	return 0, errors.New("the file is truncated: its pickle claims more than it holds")
}

// Items lists a tuple or a list. Anything else has none.
func Items(value any) []any {
	switch sequence := value.(type) {
	case *types.Tuple:
		return *sequence
	case *types.List:
		return *sequence
	}
	return nil
}

// Entries lists the items of a dictionary whose keys are text. Anything else has none.
func Entries(value any) map[string]any {
	entries := map[string]any{}
	add := func(key, value any) {
		if name, isText := key.(string); isText {
			entries[name] = value
		}
	}
	switch dictionary := value.(type) {
	case *types.Dict:
		for _, entry := range *dictionary {
			add(entry.Key, entry.Value)
		}
	case *types.OrderedDict:
		for key, entry := range dictionary.Map {
			add(key, entry.Value)
		}
	}
	return entries
}

// As returns value as an object if its class has the given ending.
func As(value any, classEnding string) (*Object, bool) {
	object, isObject := value.(*Object)
	return object, isObject && strings.HasSuffix(object.Class, classEnding)
}
