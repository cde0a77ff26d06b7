package textfile

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridface/gridface/internal/testkit"
)

func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"name,x\r\n\"Lee, Ann\",7.0,,\r\n# note\n",
		"sep=;\na;1,5;1e3\n#N/A;2;3\n",
		"\xff\xfea\x00\t\x001\x00\n\x00",
		"\xef\xbb\xbf\"two\nlines\"|1\nb|2",
		"a \"b c\" 3\n\n\"",
	} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "table.csv")
	f.Fuzz(func(t *testing.T, content string) {
		testkit.Write(t, path, content)
		testkit.InProportion(t, len(content), func() {
			rows, err := All(path)
			if err != nil {
				testkit.Fails(t, err, path)
				return
			}
			lines := strings.Split(testkit.Must(Read(path)), "\n")
			for _, row := range rows {
				if !strings.HasPrefix(row.Text, lines[row.Line-1]) {
					t.Errorf("%q is not on line %d", row.Text, row.Line)
				}
				for field := range row.Fields {
					if number, _ := row.Number(field); math.IsNaN(number) || math.IsInf(number, 0) {
						t.Errorf("%q is read as %v", row.ID(field), number)
					}
				}
			}
		})
	})
}
