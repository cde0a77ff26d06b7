// Package detect finds faces in photos, and follows them through videos.
package detect

import (
	"image"
	"runtime"
	"sync"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/tensor"
)

// Detector is safe for many goroutines. It runs on the CPU, and loads its weights only when first used.
type Detector struct {
	settings config.Detector
	start    func() error
	atHand   func() bool
	net      *yunet
	weights  nn.Weights

	open    sync.RWMutex // held for reading by each job
	jobs    chan func()  // nil once closed
	workers sync.WaitGroup
}

// Search says how hard to look.
type Search struct {
	All      bool // otherwise faces too small to rival the largest may be left out
	Doubtful bool // accept low scores, as an upright face is known to be there
	// Steady averages the landmarks of the detections that overlap a face's best one. That one alone is what OpenCV gives,
	// and can jump by pixels when a photo is merely saved again.
	Steady  bool
	MaxSide int // look at no more pixels than this along the longer side; 0 for all
}

// New returns a detector, which needs Close.
func New(settings config.Detector) *Detector {
	d := &Detector{settings: settings, jobs: make(chan func())}
	d.start = sync.OnceValue(d.load)
	d.atHand = sync.OnceValue(func() bool { return isAtHand(settings) })
	return d
}

// IsAtHand reports whether the weights are on this machine already.
func (d *Detector) IsAtHand() bool { return d.atHand() }

func (d *Detector) load() error {
	content, err := obtain(d.settings)
	if err != nil {
		return fault.Fatal{Cause: err}
	}
	weights, err := initializers(content)
	if err != nil {
		return fault.Fatal{Cause: err}
	}
	for range runtime.GOMAXPROCS(0) {
		jobs := d.jobs
		d.workers.Go(func() {
			tensor.ComputeAlone()
			for job := range jobs {
				job()
			}
		})
	}
	// On a worker, as the layout of packed weights depends on the threads that will use them.
	return d.onWorker(func() error {
		return tensor.Run(tensor.CPU, tensor.Inference, func(s *tensor.Scope) { d.net = newYuNet(d.weights.Builder(s, nil), weights) })
	})
}

func (d *Detector) onWorker(job func() error) error {
	result := make(chan error)
	d.jobs <- func() { result <- job() }
	return <-result
}

func (d *Detector) run(picture *image.NRGBA, want criteria) (found []align.Detection, err error) {
	d.open.RLock()
	defer d.open.RUnlock()
	if d.jobs == nil {
		return nil, fault.ErrClosed
	}
	if err := d.start(); err != nil {
		return nil, err
	}
	err = d.onWorker(func() (err error) {
		found, err = d.net.detect(picture, want)
		return err
	})
	return found, err
}

// Close waits for the searches under way, and frees the weights.
func (d *Detector) Close() {
	d.open.Lock()
	defer d.open.Unlock()
	if d.jobs != nil {
		close(d.jobs)
		d.jobs = nil
		d.workers.Wait()
		d.weights.Close()
	}
}
