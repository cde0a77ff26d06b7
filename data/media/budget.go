package media

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"
)

// budget shares an amount of memory between all the goroutines of the process, so that its use does not grow with
// the number of cores.
type budget struct {
	free  *semaphore.Weighted
	total int64
	small int64 // amounts up to this never wait
}

func newBudget(total, small int64) *budget {
	return &budget{free: semaphore.NewWeighted(total), total: total, small: small}
}

// A goroutine takes from these in this order, and once from each, so no two can wait for each other.
var (
	videoPixels   = newBudget(16*fullHD, 0)
	encodedBytes  = newBudget(MaxImageBytes/2, 1<<20)
	decodedPixels = newBudget(MaxPixels, 512*512)
)

const fullHD = 1920 * 1088

// spend runs work once there is room for amount. What is larger than the whole budget runs alone.
func (b *budget) spend(ctx context.Context, amount int64, work func() error) error {
	if amount <= b.small {
		return work()
	}
	amount = min(amount, b.total)
	if err := b.free.Acquire(ctx, amount); err != nil {
		return err
	}
	defer b.free.Release(amount)
	if amount > b.total/4 {
		defer runtime.GC() // or the next in line would take new memory beside the garbage
	}
	return work()
}
