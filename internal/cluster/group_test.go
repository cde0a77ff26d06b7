package cluster

import (
	"testing"
	"time"

	"github.com/gridface/gridface/internal/testkit"
)

func TestOnlyWorkThatHangsEndsTheProcess(t *testing.T) {
	aborted := make(chan error, 2)
	g := &Group{abort: func(cause error) { aborted <- cause }}
	testkit.OK(t, g.Within(100*time.Millisecond, func() error { return nil }))
	testkit.Fails(t, g.Within(200*time.Millisecond, func() error { return <-aborted }), "over 200ms", "hangs")
}
