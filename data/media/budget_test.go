package media

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridface/gridface/internal/testkit"
)

func TestABudgetBoundsWhatRunsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total, small = 100, 5
		b := newBudget(total, small)
		var inUse, finished atomic.Int64
		var workers sync.WaitGroup
		for _, amount := range []int64{20, 20, 20, 20, 20, 20, 1000, 60, 60, 20} {
			workers.Go(func() {
				testkit.OK(t, b.spend(t.Context(), amount, func() error {
					if now := inUse.Add(min(amount, total)); now > total {
						t.Errorf("%d are in use", now)
					}
					defer inUse.Add(-min(amount, total))
					time.Sleep(time.Second)
					return b.spend(t.Context(), small, func() error { // would never end if it queued
						finished.Add(1)
						return nil
					})
				}))
			})
		}
		workers.Wait()
		if finished.Load() != 10 {
			t.Errorf("%d finished", finished.Load())
		}
	})
}
