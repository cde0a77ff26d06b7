package face

import (
	"context"
	"errors"
	"math/bits"
	"runtime"
	"sync"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
)

// ErrClosed means that the Recognizer was closed.
var ErrClosed error = data.Fatal{Cause: errors.New("the recognizer is closed")}

const largestBatch = 32

// batcher owns the model. Whatever arrives while it computes makes up its next batch, so nobody waits for company.
type batcher struct {
	model   *model.Model
	crops   chan request
	jobs    chan func()
	stop    chan struct{}
	stopped chan struct{}
	close   func()
}

type request struct {
	crop  []byte
	reply chan reply
}

type reply struct {
	features []float32
	err      error
}

func newBatcher(m *model.Model) *batcher {
	b := &batcher{model: m, crops: make(chan request, 2*largestBatch), jobs: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{})}
	b.close = sync.OnceFunc(func() {
		close(b.stop)
		<-b.stopped
	})
	go b.serve()
	return b
}

func (b *batcher) serve() {
	runtime.LockOSThread() // each thread that computes gets its own workers and kernel cache
	defer close(b.stopped)
	defer b.model.Close()
	for {
		select {
		case <-b.stop:
			return
		case job := <-b.jobs:
			job()
		case first := <-b.crops:
			b.compute(first)
		}
	}
}

func (b *batcher) compute(first request) {
	// Each size of batch needs kernels of its own, so only powers of two are used.
	requests, pixels := []request{first}, append([]byte(nil), first.crop...)
	for size := min(1<<(bits.Len(uint(len(b.crops)+1))-1), largestBatch); len(requests) < size; {
		next := <-b.crops
		requests, pixels = append(requests, next), append(pixels, next.crop...)
	}
	features, err := b.model.FrameFeatures(pixels, false)
	for i, r := range requests {
		if err != nil {
			r.reply <- reply{err: err}
		} else {
			r.reply <- reply{features: features[i]}
		}
	}
}

func send[T any](ctx context.Context, b *batcher, to chan T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-b.stopped:
		return ErrClosed
	}
}

// features runs crops through the backbone.
func (b *batcher) features(ctx context.Context, crops [][]byte) (all [][]float32, err error) {
	replies := make(chan reply, len(crops)) // they come in order, and never block the batcher
	for _, crop := range crops {
		if err := send(ctx, b, b.crops, request{crop, replies}); err != nil {
			return nil, err
		}
	}
	for range crops {
		select {
		case r := <-replies:
			if all = append(all, r.features); r.err != nil {
				return nil, r.err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-b.stopped:
			return nil, ErrClosed
		}
	}
	return all, nil
}

// do runs a job that needs the model.
func (b *batcher) do(ctx context.Context, job func()) error {
	done := make(chan struct{})
	if err := send(ctx, b, b.jobs, func() { job(); close(done) }); err != nil {
		return err
	}
	<-done
	return nil
}
