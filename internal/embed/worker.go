package embed

import (
	"context"
	"math/bits"
	"runtime"
	"sync"

	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/model"
)

const largestBatch = 32

// worker runs the model for many goroutines. Whatever arrives while it computes makes up its next batch, so nobody waits for company.
type worker struct {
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

func newWorker(m *model.Model) *worker {
	w := &worker{model: m, crops: make(chan request, 2*largestBatch), jobs: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{})}
	w.close = sync.OnceFunc(func() {
		close(w.stop)
		<-w.stopped
	})
	go w.serve()
	return w
}

func (w *worker) serve() {
	runtime.LockOSThread() // each thread that computes gets its own workers and kernel cache
	defer close(w.stopped)
	for {
		select {
		case <-w.stop:
			return
		case job := <-w.jobs:
			job()
		case first := <-w.crops:
			w.compute(first)
		}
	}
}

func (w *worker) compute(first request) {
	// Each size of batch needs kernels of its own, so only powers of two are used.
	requests := []request{first}
	pixels := append([]byte(nil), first.crop...)
	for size := min(1<<(bits.Len(uint(len(w.crops)+1))-1), largestBatch); len(requests) < size; {
		next := <-w.crops
		requests = append(requests, next)
		pixels = append(pixels, next.crop...)
	}
	features, err := w.model.FrameFeatures(pixels, false)
	for i, r := range requests {
		if err != nil {
			r.reply <- reply{err: err}
		} else {
			r.reply <- reply{features: features[i]}
		}
	}
}

func send[T any](ctx context.Context, w *worker, to chan T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-w.stopped:
		return fault.ErrClosed
	}
}

// features runs crops through the backbone.
func (w *worker) features(ctx context.Context, crops [][]byte) (all [][]float32, err error) {
	replies := make(chan reply, len(crops)) // they come in order, and never block the worker
	for _, crop := range crops {
		if err := send(ctx, w, w.crops, request{crop, replies}); err != nil {
			return nil, err
		}
	}
	for range crops {
		select {
		case r := <-replies:
			if r.err != nil {
				return nil, r.err
			}
			all = append(all, r.features)
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-w.stopped:
			return nil, fault.ErrClosed
		}
	}
	return all, nil
}

// do runs a job that needs the model. Without a worker, the caller has the model to itself.
func (w *worker) do(ctx context.Context, job func() error) error {
	if w == nil {
		return job()
	}
	result := make(chan error, 1)
	if err := send(ctx, w, w.jobs, func() { result <- job() }); err != nil {
		return err
	}
	return <-result
}
