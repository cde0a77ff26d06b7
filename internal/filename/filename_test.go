package filename_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridface/gridface/internal/filename"
	"github.com/gridface/gridface/internal/testkit"
)

func TestAnyNameSurvivesJSON(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		name := filename.Name(rapid.String().Draw(t, "text") + string(rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "bytes")))
		var back filename.Name
		testkit.OK(t, json.Unmarshal(testkit.Must(json.Marshal(name)), &back))
		if back != name {
			t.Fatalf("%q became %q", name, back)
		}
	})
}
