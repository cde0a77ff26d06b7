// Package seeded makes random choices that are the same in every run and process.
package seeded

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
)

// Random returns a generator that depends only on its arguments.
func Random(seed uint64, purpose string, index int) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	mixer := rand.NewPCG(seed, hash.Sum64())
	return rand.New(rand.NewPCG(mixer.Uint64()+uint64(index), mixer.Uint64()^uint64(index)*0x9e3779b97f4a7c15))
}

// Choose returns min(count, n) different numbers below n, in random order and in time that does not grow with n.
func Choose(random *rand.Rand, n, count int) []int {
	if 4*count > n {
		return random.Perm(n)[:min(count, n)]
	}
	var chosen []int
	for len(chosen) < count {
		if i := random.IntN(n); !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// Lottery orders names at random, but always alike.
func Lottery(name string) uint64 { return Random(0, name, 0).Uint64() }
