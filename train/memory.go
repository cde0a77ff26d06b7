package train

import (
	"fmt"
	"math/bits"
	"regexp"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/cluster"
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
func memoryOf(group *cluster.Group) int { return load.Memory() / group.LocalWorldSize() }

func ownImages(st stage, group *cluster.Group) int {
	return (st.batch + group.Size() - 1) / group.Size()
}

// checkBatchMemory refuses batches whose very pixels do not fit, which neither a GPU nor train.chunk can help.
func checkBatchMemory(c *config.Settings, st stage, group *cluster.Group) error {
	const held, gigabyte = 4, 1e9 // one in use, two ready and one being drawn
	images, available := ownImages(st, group), memoryOf(group)
	needed := held * images * c.Input.Bytes()
	if st.input.cached || available == 0 || needed <= available {
		return nil
	}
	return fmt.Errorf("the run would be out of memory: in stage %s, batches of %d images of %d×%d take %.1f GB as pixels alone, and there are %.1f GB. "+
		"Lower train.batch or stages.%[1]s.batch, or input.width and input.height; train.chunk then takes a batch through the network in parts",
		st.name, images, c.Input.Width, c.Input.Height, float64(needed)/gigabyte, float64(available)/gigabyte)
}

// checkStagesFit refuses a run at its start, not after hours of the stages before the one that is too large.
func (t *trainer) checkStagesFit() error {
	for _, st := range t.stages[t.state.Stage:] {
		if st.needsAnchors() || st.needsTeacher() { // the vectors are not known yet, and the loss takes no part in this
			st.loss = "contrastive"
		}
		l, err := newLearner(t.networks, t.job.Settings, t.job.Group, lesson{stage: st, classes: len(t.data.peopleFor(st))})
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

// checkMemory refuses a step that is too large for a CPU, where the kernel would kill the process.
func (l *learner) checkMemory() error {
	const margin, surelyFits = 1.3, 32 * 112 * 112 * 3
	if err := checkBatchMemory(l.settings, l.stage, l.group); err != nil {
		return err
	}
	images, available := ownImages(l.stage, l.group), memoryOf(l.group)
	if chunk := l.settings.Train.Chunk; chunk > 0 {
		images = min(images, chunk)
	}
	isSmall := l.stage.input.cached || images <= probeImages || images*l.settings.Input.Bytes() <= surelyFits
	if l.networks.model.Device != tensor.CPU || isSmall || available == 0 {
		return nil
	}
	kept, err := l.activationBytes()
	if err != nil {
		return err
	}
	fitting := int(float64(available) / (margin * float64(max(kept, 1)) / probeImages))
	if fitting < images {
		return fmt.Errorf("the run would be %s", tooMany(images, fitting*3/4))
	}
	return nil
}

const probeImages = 4

// activationBytes measures what the stage's forward pass over a few images keeps for the backward pass.
func (l *learner) activationBytes() (kept int, err error) {
	probe := l.stage
	probe.batch = probeImages
	short := *l.settings
	short.Sets.MaxFrames = 1
	b := randomBatch(&short, probe, 1)
	err = l.networks.model.Run(tensor.Mode{Gradients: true}, func(s *tensor.Scope) {
		for range 2 { // the first pass also makes kernels
			s.In(s.Mode(), func(s *tensor.Scope) {
				kept = tensor.Allocated(func() { l.forward(s, l.upload(s, b), 1) })
			})
		}
	})
	return kept, err
}
