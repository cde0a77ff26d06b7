package train

import (
	"fmt"
	"math/bits"
	"regexp"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/tensor"
)

var outOfMemory = regexp.MustCompile(`out of memory|can't allocate memory|bad_alloc|ALLOC_FAILED`)

func explainMemory(err error, images int) error {
	if err != nil && outOfMemory.MatchString(err.Error()) {
		return fmt.Errorf("%s (%w)", tooMany(images, images/2), err)
	}
	return err
}

func tooMany(images, fitting int) string {
	return fmt.Sprintf("out of memory with %d images at once: --set train.chunk=%d takes the same batch in parts, or else lower train.batch",
		images, max(4, 1<<bits.Len(uint(fitting))>>1))
}

// checkMemory measures what a few images keep for the backward pass. On a CPU nothing would refuse a step that is
// too large: the kernel would kill the process.
func (l *learner) checkMemory() error {
	const probes, margin = 4, 1.3
	available := data.Memory() / l.group.Neighbours()
	images := (l.stage.batch + l.group.Size() - 1) / l.group.Size()
	if chunk := l.settings.Train.Chunk; chunk > 0 {
		images = min(images, chunk)
	}
	if l.Device != tensor.CPU || !l.stage.recognises || l.stage.cached() || images <= 8*probes || available == 0 {
		return nil
	}
	var kept int
	err := l.Run(tensor.Mode{Gradients: true}, func(s *tensor.Scope) {
		for range 2 { // the first pass also makes kernels
			s.In(s.Mode(), func(s *tensor.Scope) {
				kept = tensor.Allocated(func() { l.Features(s, s.Images(make([]byte, probes*l.Input.Bytes()), l.Input.Height, l.Input.Width)) })
			})
		}
	})
	if fitting := int(float64(available) / (margin * float64(max(kept, 1)) / probes)); err == nil && fitting < images {
		return fmt.Errorf("the run would be %s", tooMany(images, fitting*3/4))
	}
	return err
}
