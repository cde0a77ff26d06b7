package model

import (
	"crypto/sha256"
	"slices"
	"strings"
)

// NameSet remembers whom a model was trained on, as short hashes, so that tests can notice the same people.
// It does not list their names, but anyone who has a name can look it up.
type NameSet []byte

const hashSize = 8

func hashName(name string) [hashSize]byte {
	sum := sha256.Sum256([]byte(strings.ToLower(strings.ReplaceAll(name, " ", "_"))))
	return [hashSize]byte(sum[:])
}

func (s NameSet) members() map[[hashSize]byte]bool {
	members := map[[hashSize]byte]bool{}
	for i := 0; i+hashSize <= len(s); i += hashSize {
		members[[hashSize]byte(s[i:])] = true
	}
	return members
}

// With returns the set with more names.
func (s NameSet) With(names []string) NameSet {
	members, larger := s.members(), slices.Clone(s)
	for _, name := range names {
		if hash := hashName(name); !members[hash] {
			members[hash], larger = true, append(larger, hash[:]...)
		}
	}
	return larger
}

// Count is how many different ones of the names are in the set.
func (s NameSet) Count(names []string) (count int) {
	members := s.members()
	for _, name := range names {
		if hash := hashName(name); members[hash] {
			members[hash], count = false, count+1
		}
	}
	return count
}
