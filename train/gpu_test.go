package train

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/tensor/simgpu"
)

// stepper takes steps on random batches, in the first stage of a recipe that has the name.
type stepper struct {
	*learner
	taken int
}

func newStepper(t *testing.T, recipe, stageName, set string, on model.Runtime) *stepper {
	t.Helper()
	runtime.LockOSThread() // as a run does
	t.Cleanup(runtime.UnlockOSThread)
	c := testkit.Must(config.Load(config.Sources{Recipe: recipe, Set: strings.Fields(set)}))
	stages := testkit.Must(planStages(c, 1000))
	st := stages[slices.IndexFunc(stages, func(st stage) bool { return st.name == stageName })]
	n := testkit.Must(newNetworks(c, nil, nil, on))
	t.Cleanup(n.close)
	l := testkit.Must(newLearner(n, c, nil, lesson{stage: st, classes: 50, fromScratch: st.learns(model.Backbone)}))
	t.Cleanup(l.close)
	return &stepper{learner: l}
}

// take gives each step other pixels, labels and a rate of its own, so that a graph that kept any of them goes wrong.
func (p *stepper) take(t *testing.T, steps int) {
	t.Helper()
	for range steps {
		c := *p.settings
		c.Seed = uint64(p.taken)
		b := randomBatch(&c, p.stage, 50)
		seeded.Random(c.Seed, "order", 0).Shuffle(len(b.labels), func(i, j int) { b.labels[i], b.labels[j] = b.labels[j], b.labels[i] })
		testkit.Must(b.allGather(nil, false))
		testkit.OK(t, p.step(b, p.taken, 1e-4*float64(1+p.taken%3)))
		p.taken++
	}
}

func (p *stepper) values(t *testing.T) map[string][]float32 {
	values := map[string][]float32{}
	testkit.OK(t, p.networks.model.Run(tensor.Inference, func(s *tensor.Scope) {
		for _, w := range slices.Concat(p.networks.tensors(), p.head.weights.Stored) {
			values[w.Name] = w.Tensor.Floats(s)
		}
	}))
	return values
}

func (p *stepper) figures(t *testing.T) map[string]float64 {
	means, _, err := p.takeFigures(false)
	testkit.OK(t, err)
	return means
}

// takeAlike wants two steppers to start alike, to measure the same, and to move alike within a share of how far they move.
func takeAlike(t *testing.T, got, want *stepper, steps int, share float64) {
	t.Helper()
	start := want.values(t)
	if !maps.EqualFunc(got.values(t), start, slices.Equal) {
		t.Fatal("the first weights differ")
	}
	got.take(t, steps)
	want.take(t, steps)
	gotFigures, gotValues := got.figures(t), got.values(t)
	for name, mean := range want.figures(t) {
		testkit.Near(t, []float64{gotFigures[name]}, []float64{mean}, share*math.Abs(mean)+1e-5)
	}
	moved, apart := map[bool]float64{}, map[bool]float64{} // statistics move far more than weights do
	for name, values := range want.values(t) {
		isStatistic := strings.Contains(name, "running_")
		for i, value := range values {
			moved[isStatistic] += math.Pow(float64(value-start[name][i]), 2)
			apart[isStatistic] += math.Pow(float64(value-gotValues[name][i]), 2)
		}
	}
	for kind := range moved {
		t.Logf("moved by %.2g, and %.2g apart", math.Sqrt(moved[kind]), math.Sqrt(apart[kind]))
		if !(apart[kind] <= share*share*moved[kind]) || moved[false] == 0 {
			t.Error("that is too far apart")
		}
	}
}

const fewImages = tiny + "train.batch=8 stages.prior.batch=8 stages.sets.batch=16 "

// everyKindOfStep lists a recipe, a stage and settings.
var everyKindOfStep = [][3]string{
	{"small", "rectifier", ""},
	{"small", "backbone", "train.clip=0.5"},
	{"gridface-paper", "prior", ""},
	{"gridface-paper", "photos", "backbone.name=small train.learning_rate=0.01"},
	{"large", "backbone", "backbone.name=small"},
	{"video", "aggregator", ""},
	{"video", "sets", ""},
	{"iagg-paper", "mapping", "rectifier.grid=0"},
	{"iagg-paper", "sets", "rectifier.grid=0"},
}

func TestReplayedStepsAreThoseThatTheHostWouldLaunch(t *testing.T) {
	tensortest.NeedGPU(t)
	for _, kind := range everyKindOfStep {
		t.Run(kind[0]+" "+kind[1], func(t *testing.T) {
			replayed := newStepper(t, kind[0], kind[1], fewImages+kind[2], model.Runtime{Device: tensortest.Device, Graphs: true})
			launched := newStepper(t, kind[0], kind[1], fewImages+kind[2], model.Runtime{Device: tensortest.Device})
			share := 0.1 // a real GPU adds in an order of its own, which ReLUs and Adam magnify
			if tensortest.Simulated {
				share = 1e-4
			}
			takeAlike(t, replayed, launched, 26, share)
			if replayed.graphs.Recordings() != 1 {
				t.Error("no step was replayed")
			}
		})
	}
}

func TestAGPUTakesTheStepsOfACPU(t *testing.T) {
	tensortest.NeedGPU(t)
	for _, kind := range everyKindOfStep {
		if kind[1] == "prior" { // its noise is drawn on the device
			continue
		}
		t.Run(kind[0]+" "+kind[1], func(t *testing.T) {
			set := fewImages + kind[2] + " backbone.dropout=0"
			if kind[0] == "video" {
				set += " train.freeze=statistics" // and the aggregator's dropout
			}
			gpu := newStepper(t, kind[0], kind[1], set, model.Runtime{Device: tensortest.Device})
			takeAlike(t, gpu, newStepper(t, kind[0], kind[1], set, model.Runtime{Device: tensor.CPU}), 2, 0.05)
		})
	}
}

func TestStepsNeverWaitAndLaunchLittle(t *testing.T) {
	if !tensortest.Simulated {
		t.Skip("only the simulated GPU counts launches")
	}
	count := func(recipe, stage, set string, graphs bool, before int) simgpu.Counts {
		p := newStepper(t, recipe, stage, fewImages+set, model.Runtime{Device: tensortest.Device, Mixed: true, Graphs: graphs})
		p.take(t, before)
		counts := simgpu.Count(func() { p.take(t, 1) })
		t.Logf("%s, stage %s, %s: %+v", recipe, stage, set, counts)
		if counts.Waits > 0 {
			t.Error("it waits")
		}
		return counts
	}
	for _, kind := range everyKindOfStep {
		count(kind[0], kind[1], kind[2], false, 1)
	}
	count("gridface-paper", "photos", "train.chunk=4", false, 1)
	for _, kernels := range []bool{false, true} {
		tensor.UseGPUKernels(kernels)
		if count("small", "backbone", "rectifier.grid=8", false, 1).Launches > 250 {
			t.Error("the default step takes over 250 launches")
		}
		if count("small", "backbone", "rectifier.grid=8 backbone.name=mobilefacenet", false, 1).Launches > 850 {
			t.Error("MobileFaceNet's takes over 850")
		}
	}
	if replayed := count("small", "backbone", "rectifier.grid=8", true, 20); replayed.Replays != 2 || replayed.Launches > 100 {
		t.Error("a replayed step takes over 100")
	}
}

func TestARunMovesBetweenAGPUAndACPU(t *testing.T) {
	tensortest.NeedGPU(t)
	root, folder := faces(t, 14, 4), t.TempDir()
	for turn, device := range []tensor.Device{tensortest.Device, tensor.CPU, tensortest.Device} {
		job := newJob(t, root, "", "train.stages=photos loss.name=arcface", nil)
		job.Folder, job.Runtime.Device, job.Settings.Train.Steps = folder, device, 2*(turn+1)
		if result := mustRun(t, job); result.AlreadyFinished || result.Steps != 2*(turn+1) {
			t.Fatalf("on %v: %+v", device, result)
		}
	}
}

func TestFloat16FindsItsScaleAndThenMovesAsFloat32Does(t *testing.T) {
	tensortest.NeedGPU(t)
	const set = fewImages + "backbone.dropout=0 train.optimizer=sgd train.freeze=statistics train.weight_decay=0"
	half := newStepper(t, "small", "backbone", set, model.Runtime{Device: tensortest.Device, Mixed: true, Half: true})
	start := half.values(t)
	for skipped := 0; ; skipped++ {
		half.taken = 0
		if half.take(t, 1); !maps.EqualFunc(half.values(t), start, slices.Equal) {
			t.Logf("%d steps overflowed", skipped)
			break
		} else if skipped == 30 {
			t.Fatal("no step is taken")
		}
	}
	full := newStepper(t, "small", "backbone", set, model.Runtime{Device: tensortest.Device})
	full.take(t, 1)
	var moved, apart float64
	got := half.values(t)
	for name, values := range full.values(t) {
		for i, value := range values {
			moved += math.Pow(float64(value-start[name][i]), 2)
			apart += math.Pow(float64(value-got[name][i]), 2)
		}
	}
	if !(apart < 0.04*moved) {
		t.Errorf("moved by %.2g, and %.2g apart", math.Sqrt(moved), math.Sqrt(apart))
	}
}
