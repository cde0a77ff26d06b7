// Package unpickle reads Python pickles as plain data. No class in them is looked up or run.
package unpickle

import (
	"bytes"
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
	loaded.Value, err = unpickler.Load()
	if err != nil {
		return loaded, fmt.Errorf("its pickle is damaged: %w", err)
	}
	return loaded, nil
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
