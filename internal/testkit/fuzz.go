package testkit

import (
	"runtime/metrics"
	"testing"
)

// InProportion wants parse to allocate Go memory in proportion to its input, of size bytes.
// Garbage counts too, so the limit is generous: it is there for claimed lengths and quadratic growth.
func InProportion(t *testing.T, size int, parse func()) {
	t.Helper()
	const base, perByte = 8 << 20, 4 << 10
	before := allocatedBytes()
	parse()
	if used := allocatedBytes() - before; used > uint64(base+perByte*size) {
		t.Fatalf("an input of %d bytes took %d", size, used)
	}
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
