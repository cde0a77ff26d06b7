// Package parallel runs loops on every core, or ahead of their consumer.
package parallel

import (
	"context"
	"iter"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// For calls work for 0 … count−1 on every core, and stops at the first error.
func For(count int, work func(i int) error) error {
	var next atomic.Int64
	group, failed := errgroup.WithContext(context.Background())
	for range min(count, runtime.GOMAXPROCS(0)) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < count && failed.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := work(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Ahead yields produce(first) … produce(end−1) in order, and keeps a few ready before they are needed.
func Ahead[T any](first, end int, produce func(i int) T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		ready := make(chan T, 2)
		stop := make(chan struct{})
		go func() {
			defer close(ready)
			for i := first; i < end; i++ {
				select {
				case <-stop:
					return
				default:
					ready <- produce(i)
				}
			}
		}()
		defer func() {
			close(stop)
			for range ready { // waits for the producer
			}
		}()
		for i := first; i < end; i++ {
			if !yield(i, <-ready) {
				return
			}
		}
	}
}
