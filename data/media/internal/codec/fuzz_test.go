package codec

import (
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

// FuzzPNM goes below Open and Decode, which would turn a panic into an error.
func FuzzPNM(f *testing.F) {
	for _, seed := range []string{
		"P1 # bits\n2 2\n0110", "P2 2 1 15\n0 15", "P3 1 1 65535 1 2 3", "P4 9 1\n\xaa\x80", "P5 2 1 255\r\nab", "P6 1 1 1023\n\x00a\x01b\x02c",
		"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\nab",
		"P3 100 21200 10000", // it claims pixels that it does not hold
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if !isPNM(content) {
			return
		}
		size, err := pnmSize(content)
		if err != nil || float64(size.X)*float64(size.Y) > 1e7 { // Decode's callers check the size
			return
		}
		testkit.InProportion(t, len(content), func() {
			picture, _, err := decodePNM(content)
			if err == nil && picture.Bounds().Size() != size {
				t.Errorf("the header says %v, and the picture is %v", size, picture.Bounds())
			}
		})
	})
}
