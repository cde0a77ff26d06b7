package train

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// Speed is measured on a batch that is already in memory, as bytes.
type Speed struct {
	Train   float64 `json:"train_images_per_second"`
	Embed   float64 `json:"embed_images_per_second"`
	Stage   string  `json:"stage"`
	Batch   int     `json:"batch"`
	Runtime string  `json:"runtime"`
	Threads int     `json:"threads"`
}

// Bench times the very step that training takes, in the last stage that sees pixels, and then embedding.
func Bench(ctx context.Context, c *config.Settings, on model.Runtime) (*Speed, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stages, err := planStages(c, 1)
	if err != nil {
		return nil, err
	}
	st := stages[len(stages)-1]
	for _, candidate := range stages {
		if candidate.recognises && !candidate.cached() {
			st = candidate
		}
	}
	t, err := newTrainee(c, nil, nil, on)
	if err != nil {
		return nil, err
	}
	defer t.close()
	const classes = 1000
	l, err := newLearner(t, st, classes, false)
	if err != nil {
		return nil, err
	}
	defer l.close()

	b, step := randomBatch(c, st, classes), 0
	speed := &Speed{Stage: st.name, Batch: b.images, Runtime: on.String(), Threads: tensor.Threads()}
	speed.Train, err = imagesPerSecond(ctx, on, b.images, func() error {
		step++
		return l.step(b, step-1, 1e-4)
	})
	if err != nil {
		return nil, err
	}
	speed.Embed, err = imagesPerSecond(ctx, on, b.images, func() error {
		frames, err := t.FrameFeatures(b.pixels, false)
		if err == nil {
			_, err = t.Pool(slices.Collect(slices.Chunk(frames, b.images/len(b.labels))))
		}
		return err
	})
	return speed, err
}

func randomBatch(c *config.Settings, st stage, classes int) (b batch) {
	b.images = st.batch
	count, perPerson := st.batch, min(c.Train.PerPerson, st.batch/2)
	if st.sets {
		count, perPerson = max(st.batch/c.Sets.MaxFrames, 4), 2
		b.images, b.lengths = count*c.Sets.MaxFrames, slices.Repeat([]int{c.Sets.MaxFrames}, count)
	}
	for i := range count {
		b.labels = append(b.labels, i/perPerson%classes)
	}
	random := data.Random(c.Seed, "bench", 0)
	b.pixels = make([]byte, b.images*c.Input.Bytes())
	for i := range b.pixels {
		b.pixels[i] = byte(random.Uint32())
	}
	for range b.images {
		features, view := make([]float32, c.Backbone.Features), data.Augmented(random, c.Input, c.Augment)
		for i := range features {
			features[i] = float32(random.NormFloat64())
		}
		b.features, b.targets = append(b.features, features), append(b.targets, view.UndoTargets(c.Input, max(c.Rectifier.Grid, 1))...)
	}
	return b
}

// imagesPerSecond is from the median of at least nine calls and one second, after five to warm up.
func imagesPerSecond(ctx context.Context, on model.Runtime, images int, call func() error) (float64, error) {
	const warmUp, fewest = 5, 9
	var times []time.Duration
	for began := time.Now(); len(times) < warmUp+fewest || time.Since(began) < time.Second; {
		start := time.Now()
		err := call()
		if err == nil {
			err = on.Run(tensor.Inference, (*tensor.Scope).Synchronize)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	times = times[warmUp:]
	slices.Sort(times)
	return float64(images) / times[len(times)/2].Seconds(), nil
}
