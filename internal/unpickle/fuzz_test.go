package unpickle

import (
	"bytes"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func TestAnEndlessIntegerIsRefused(t *testing.T) {
	digits := strings.Repeat("1", 1<<20)
	for _, content := range []string{"\x8b\x00\x00\x10\x00" + digits + ".", "L" + digits + "\n."} {
		_, err := Load([]byte(content))
		testkit.Fails(t, err, "thousands of digits")
	}
}

func FuzzPickle(f *testing.F) {
	for _, seed := range []string{
		"\x80\x02}q\x00(X\x01\x00\x00\x00aK\x01U\x01b]q\x01(G?\xf0\x00\x00\x00\x00\x00\x00\x88Neu.rest",
		"\x80\x02ccollections\nOrderedDict\n)Rq\x00U\x01w(U\x07storagectorch\nFloatStorage\nU\x010tQs}b.",
		"\x80\x04\x95\x0e\x00\x00\x00\x00\x00\x00\x00\x8c\x01m\x8c\x01c\x93\x94)\x81C\x01x.",
		"(lp0\nI1\naL2L\naS'text'\naVword\naF0.5\nag0\na.",
		"\x80\x02cbuiltins\nlist\n]\x85R\x8a\x09123456789\x8f(K\x01\x90\x87.",
		"\x80\x02ccopy_reg\n_reconstructor\ncm\nc\nc__builtin__\nobject\nN\x87R.",
		"\x80\x03carray\n_array_reconstructor\n(carray\narray\nU\x01BK\x00C\x02abtR.",
		"\x80\x02\x8e\x00\x00\x00\x00\x00\x01\x00\x00.",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		testkit.InProportion(t, len(content), func() {
			loaded, err := Load(content)
			if err != nil {
				return
			}
			if !bytes.HasSuffix(content, append([]byte("."), loaded.Rest...)) {
				t.Errorf("the rest %q does not follow a STOP", loaded.Rest)
			}
			if len(Items(loaded.Value)) > 0 && len(Entries(loaded.Value)) > 0 {
				t.Error("the value is both a sequence and a dictionary")
			}
		})
	})
}
