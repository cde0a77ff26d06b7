package train

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/gridface"
	"github.com/gridface/gridface/internal/cluster"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// Speed is measured on a batch that is already in memory, as bytes.
type Speed struct {
	Train       float64 `json:"train_images_per_second"`
	Embed       float64 `json:"embed_images_per_second"`
	EmbedOne    float64 `json:"embed_one_images_per_second"` // with one photo or set in each call
	TrainMemory int     `json:"train_peak_bytes"`            // resident in this process
	TurboJPEG   bool    `json:"libjpeg_turbo"`
	Stage       string  `json:"stage"`
	Batch       int     `json:"batch"`
	Runtime     string  `json:"runtime"`
	Threads     int     `json:"threads"`
	Processes   int     `json:"processes"`
}

// Bench times the very step that training takes, in the last stage that sees pixels, and then embedding.
func Bench(ctx context.Context, c *config.Settings, on model.Runtime, group *cluster.Group) (*Speed, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	st, err := benchedStage(c)
	if err != nil {
		return nil, err
	}
	n, err := newNetworks(c, nil, nil, on)
	if err != nil {
		return nil, err
	}
	defer n.close()
	const classes = 1000
	l, err := newLearner(n, c, group, lesson{stage: st, classes: classes})
	if err != nil {
		return nil, err
	}
	defer l.close()
	if err := l.checkMemory(); err != nil {
		return nil, err
	}

	whole := randomBatch(c, st, classes)
	own := whole.slice(group.Share(len(whole.labels)))
	speed := &Speed{Stage: st.name, Batch: whole.images, Runtime: on.String(), Threads: tensor.Threads(), Processes: group.Size(), TurboJPEG: media.HasTurboJPEG()}
	if speed.Train, err = trainingRate(ctx, l, own, whole.images); err != nil {
		return nil, err
	}
	speed.TrainMemory = peakMemory()
	setLength := own.images / len(own.labels)
	if speed.Embed, err = embeddingRate(ctx, n.model, group, own.pixels, setLength); err != nil {
		return nil, err
	}
	speed.EmbedOne, err = embeddingRate(ctx, n.model, nil, own.slice(0, 1).pixels, setLength)
	return speed, err
}

func benchedStage(c *config.Settings) (stage, error) {
	const usualPhotos = 10000
	stages, err := planStages(c, usualPhotos)
	if err != nil {
		return stage{}, err
	}
	for _, st := range slices.Backward(stages) {
		if st.recognises && !st.input.cached {
			return st, nil
		}
	}
	return stages[len(stages)-1], nil
}

func trainingRate(ctx context.Context, l *learner, own batch, images int) (float64, error) {
	steps := 0
	return imagesPerSecond(ctx, l.networks.model.Runtime, l.group, images, func() error {
		b := own
		if _, err := b.allGather(l.group, false); err != nil {
			return err
		}
		if steps%l.settings.Train.LogEvery == 0 {
			l.meter.reset()
		}
		steps++
		return l.step(b, steps-1, 1e-4)
	})
}

func peakMemory() int {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for oneself
	return int(usage.Maxrss) << 10
}

func embeddingRate(ctx context.Context, m *model.Model, group *cluster.Group, pixels []byte, setLength int) (float64, error) {
	return imagesPerSecond(ctx, m.Runtime, group, len(pixels)/m.Input.Bytes()*group.Size(), func() error {
		frames, err := m.FrameFeatures(pixels, false)
		if err == nil {
			_, err = m.Pool(slices.Collect(slices.Chunk(frames, setLength)))
		}
		return err
	})
}

func randomBatch(c *config.Settings, st stage, classes int) (b batch) {
	b.images = st.batch
	count, perPerson := st.batch, min(c.Train.PerPerson, st.batch/2)
	if st.input.sets {
		count, perPerson = max(st.batch/c.Sets.MaxFrames, 4), 2
		b.images = count * c.Sets.MaxFrames
		b.lengths = slices.Repeat([]int{c.Sets.MaxFrames}, count)
	}
	for i := range count {
		b.labels = append(b.labels, i/perPerson%classes)
	}
	random := seeded.Random(c.Seed, "bench", 0)
	b.pixels = make([]byte, b.images*c.Input.Bytes())
	for i := range b.pixels {
		b.pixels[i] = byte(random.Uint32())
	}
	for range b.images {
		view := align.Augmented(random, c.Input, c.Augment)
		b.targets = append(b.targets, gridface.UndoTargets(nil, view, c.Input, max(c.Rectifier.Grid, 1), 0)...)
		if !st.input.cached {
			continue
		}
		features := make([]float32, c.Backbone.Features)
		for i := range features {
			features[i] = float32(random.NormFloat64())
		}
		b.features = append(b.features, features)
	}
	return b
}

// imagesPerSecond is from the median of at least five rounds and two seconds, after two rounds to warm up.
// A round on a GPU is ten calls, as the host runs ahead of the device in training.
func imagesPerSecond(ctx context.Context, on model.Runtime, group *cluster.Group, images int, call func() error) (float64, error) {
	const warmUp, fewest = 2, 5
	calls := 1
	if on.Device != tensor.CPU {
		calls = 10
	}
	var times []time.Duration
	var timed time.Duration
	for enough := false; !enough; {
		start := time.Now()
		for range calls {
			if err := cmp.Or(call(), ctx.Err()); err != nil {
				return 0, err
			}
		}
		if err := on.Run(tensor.Inference, (*tensor.Scope).Synchronize); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
		if len(times) > warmUp {
			timed += times[len(times)-1]
		}
		verdicts, err := cluster.AllGather(group, len(times) >= warmUp+fewest && timed > 2*time.Second)
		if err != nil {
			return 0, err
		}
		enough = verdicts[0]
	}
	times = times[warmUp:]
	slices.Sort(times)
	return float64(images*calls) / times[len(times)/2].Seconds(), nil
}
