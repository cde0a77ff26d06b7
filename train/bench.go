package train

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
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
	const usualPhotos = 10000
	stages, err := planStages(c, usualPhotos)
	if err != nil {
		return nil, err
	}
	st := stages[len(stages)-1]
	for _, candidate := range stages {
		if candidate.recognises && !candidate.cached() {
			st = candidate
		}
	}
	t, err := newTrainee(c, nil, nil, on, group)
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

	if err := l.checkMemory(); err != nil {
		return nil, err
	}
	whole, step := randomBatch(c, st, classes), 0
	own := whole.slice(group.Share(len(whole.labels)))
	speed := &Speed{Stage: st.name, Batch: whole.images, Runtime: on.String(), Threads: tensor.Threads(), Processes: group.Size(), TurboJPEG: data.HasTurboJPEG()}
	speed.Train, err = imagesPerSecond(ctx, on, group, whole.images, func() error {
		b := own
		if _, err := b.meet(group, false); err != nil {
			return err
		}
		step++
		if step%c.Train.LogEvery == 0 {
			l.meter.reset()
		}
		return l.step(b, step-1, 1e-4)
	})
	if err != nil {
		return nil, err
	}
	speed.TrainMemory = peakMemory()
	speed.Embed, err = embeddingRate(ctx, t.Model, group, own.pixels, own.images/len(own.labels))
	if err == nil {
		speed.EmbedOne, err = embeddingRate(ctx, t.Model, nil, own.slice(0, 1).pixels, own.images/len(own.labels))
	}
	return speed, err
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
		b.features, b.targets = append(b.features, features), append(b.targets, data.Shot{View: view}.UndoTargets(c.Input, max(c.Rectifier.Grid, 1), 0)...)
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
		verdicts, err := cluster.Exchange(group, len(times) >= warmUp+fewest && timed > 2*time.Second)
		if err != nil {
			return 0, err
		}
		enough = verdicts[0]
	}
	times = times[warmUp:]
	slices.Sort(times)
	return float64(images*calls) / times[len(times)/2].Seconds(), nil
}
