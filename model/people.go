package model

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gridface/gridface/internal/filename"
)

// NameSet remembers whom a model was trained on, as short hashes, so that tests can notice the same people.
// Anyone who has a name can look it up, so it is never part of a model file.
type NameSet []byte

const hashSize = 8

type nameHash [hashSize]byte

func hashName(name string) nameHash {
	sum := sha256.Sum256([]byte(strings.ToLower(strings.ReplaceAll(name, " ", "_"))))
	return nameHash(sum[:])
}

func (s NameSet) members() map[nameHash]bool {
	members := map[nameHash]bool{}
	for i := 0; i+hashSize <= len(s); i += hashSize {
		members[nameHash(s[i:])] = true
	}
	return members
}

// With returns the set with more names.
func (s NameSet) With(names []string) NameSet {
	members := s.members()
	larger := slices.Clone(s)
	for _, name := range names {
		if hash := hashName(name); !members[hash] {
			members[hash] = true
			larger = append(larger, hash[:]...)
		}
	}
	return larger
}

// Lookup returns a test of whether a name is in the set, however a file system spells its accents.
func (s NameSet) Lookup() func(name string) bool {
	members := s.members()
	return func(name string) bool {
		return members[hashName(name)] || members[hashName(norm.NFC.String(name))] || members[hashName(norm.NFD.String(name))]
	}
}

// Among keeps the names that are in the set.
func (s NameSet) Among(names []string) []string {
	has := s.Lookup()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !has(name) })
}

// Count is how many different ones of the names are in the set.
func (s NameSet) Count(names []string) int {
	return len(NameSet{}.With(s.Among(names))) / hashSize
}

// PeopleEnding is added to a model's path for the private file that says whom it was trained on.
const PeopleEnding = ".people"

// people is all that is known of a model's training people. It is stored beside a model, and inside a checkpoint.
type people struct {
	Version   int             `json:"format_version"`
	TrainedOn NameSet         `json:"name_hashes"`
	Classes   []filename.Name `json:"classes,omitempty"`
}

const peopleVersion = 1

func (f *File) encodePeople() ([]byte, error) {
	stored := people{Version: peopleVersion, TrainedOn: f.TrainedOn}
	for _, name := range f.Card.Classes {
		stored.Classes = append(stored.Classes, filename.Name(name))
	}
	return json.Marshal(stored)
}

func (f *File) decodePeople(content []byte) error {
	var stored people
	if err := json.Unmarshal(content, &stored); err != nil {
		return fmt.Errorf("the list of training people is damaged: %w", err)
	}
	if stored.Version > peopleVersion {
		return fmt.Errorf("the list of training people has format version %d, newer than this program's %d: upgrade gridface", stored.Version, peopleVersion)
	}
	if len(stored.TrainedOn)%hashSize != 0 {
		return errors.New("the list of training people is damaged: it ends within a name's hash")
	}
	f.TrainedOn = stored.TrainedOn
	if len(stored.Classes) == f.Card.ClassCount {
		for _, name := range stored.Classes {
			f.Card.Classes = append(f.Card.Classes, string(name))
		}
	}
	return nil
}

// readPeople finds the training people wherever the file's version and kind keep them, and takes them out of its arrays.
func (f *File) readPeople() error {
	inside, isInside := f.Arrays[peopleName]
	delete(f.Arrays, peopleName)
	if f.Version < 3 {
		f.TrainedOn = inside.Bytes
		return nil
	}
	if isInside {
		return f.decodePeople(inside.Bytes)
	}
	target, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return err
	}
	path := target + PeopleEnding
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // the model was passed on, or is another user's
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := f.decodePeople(content); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// WriteWithoutPeople saves a model whose training people are not known. Those of a model that it replaces are not its own.
func (f *File) WriteWithoutPeople(path string) error {
	if err := f.Write(path); err != nil {
		return err
	}
	if err := os.Remove(path + PeopleEnding); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
