package train

import (
	"fmt"
	"math/bits"
	"regexp"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/config"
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

// memoryOf is what each process of a group may use, or 0 if that is not known.
func memoryOf(group *cluster.Group) int { return data.Memory() / group.Neighbours() }

func ownImages(st stage, group *cluster.Group) int {
	return (st.batch + group.Size() - 1) / group.Size()
}

// checkBatchMemory refuses batches whose very pixels do not fit, which neither a GPU nor train.chunk can help.
func checkBatchMemory(c *config.Settings, st stage, group *cluster.Group) error {
	const held, gigabyte = 4, 1e9 // one in use, two ready and one being drawn
	images, available := ownImages(st, group), memoryOf(group)
	needed := held * images * c.Input.Bytes()
	if st.cached() || available == 0 || needed <= available {
		return nil
	}
	return fmt.Errorf("the run would be out of memory: in stage %s, batches of %d images of %d×%d take %.1f GB as pixels alone, and there are %.1f GB. "+
		"Lower train.batch or stages.%[1]s.batch, or input.width and input.height; train.chunk then takes a batch through the network in parts",
		st.name, images, c.Input.Width, c.Input.Height, float64(needed)/gigabyte, float64(available)/gigabyte)
}

// checkStagesFit refuses a run at its start, not after hours of the stages before the one that is too large.
func (r *run) checkStagesFit() error {
	for _, st := range r.stages[r.state.Stage:] {
		l, err := newLearner(r.trainee, st, len(r.peopleFor(st)), false)
		if err != nil {
			return err
		}
		err = l.checkMemory()
		l.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// checkMemory measures what a few images keep for the backward pass. On a CPU nothing would refuse a step that is
// too large: the kernel would kill the process.
func (l *learner) checkMemory() error {
	const probes, margin, surelyFits = 4, 1.3, 32 * 112 * 112 * 3
	if err := checkBatchMemory(l.settings, l.stage, l.group); err != nil {
		return err
	}
	images, available := ownImages(l.stage, l.group), memoryOf(l.group)
	if chunk := l.settings.Train.Chunk; chunk > 0 {
		images = min(images, chunk)
	}
	if l.Device != tensor.CPU || l.stage.cached() || images <= probes || images*l.Input.Bytes() <= surelyFits || available == 0 {
		return nil
	}
	forward := l.Features
	if l.stage.learns(priorModule) {
		forward = l.prior.DenoisingLoss
	} else if !l.stage.recognises {
		forward = l.Rectify
	}
	var kept int
	err := l.Run(tensor.Mode{Gradients: true}, func(s *tensor.Scope) {
		for range 2 { // the first pass also makes kernels
			s.In(s.Mode(), func(s *tensor.Scope) {
				kept = tensor.Allocated(func() { forward(s, s.Images(make([]byte, probes*l.Input.Bytes()), l.Input.Height, l.Input.Width)) })
			})
		}
	})
	if fitting := int(float64(available) / (margin * float64(max(kept, 1)) / probes)); err == nil && fitting < images {
		return fmt.Errorf("the run would be %s", tooMany(images, fitting*3/4))
	}
	return err
}
