package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/nn"
	"github.com/gridface/gridface/nn/backbone"
	"github.com/gridface/gridface/nn/loss"
	"github.com/gridface/gridface/tensor"
	"github.com/gridface/gridface/train"
)

// A backbone and a loss of one's own are one entry each. Settings can then name them.
func init() {
	backbone.Table.Add("tiny", func(b nn.Builder, shape backbone.Shape) nn.Layer {
		return nn.Sequential{
			nn.NewConvNormReLU(b.At("conv"), 3, 16, 3, 4),
			nn.Flatten,
			nn.NewLinear(b.At("fc"), 16*(shape.Width/4)*(shape.Height/4), shape.Features, true),
		}
	})
	loss.Table.Add("normface", loss.Kind{New: func(b nn.Builder, spec loss.Spec) loss.Loss {
		return normFace{b.Parameter("centres", nn.Normal(0.01), spec.Classes, spec.Features)}
	}})
}

type normFace struct{ centres tensor.Tensor }

func (l normFace) Forward(s *tensor.Scope, features tensor.Tensor, labels []int) tensor.Tensor {
	cosines := features.Unit(s).MatMul(s, l.centres.Unit(s).T(s))
	return cosines.Times(s, 16).CrossEntropy(s, s.Ints(labels))
}

// announcer is a progress display that only says when a task ends.
type announcer struct{ task string }

func (announcer) Advance(_, _ int) {}
func (announcer) Note(string)      {}
func (a announcer) Close()         { fmt.Println("done:", a.task) }

func ExampleRun() {
	folder, err := os.MkdirTemp("", "example")
	if err == nil {
		err = synthetic.Write(filepath.Join(folder, "faces"), 14, 4, 0) // in place of your photos
	}
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()

	options := train.Options{
		Data:     filepath.Join(folder, "faces"),
		Out:      filepath.Join(folder, "run"),
		Set:      []string{"backbone.name=tiny", "loss.name=normface", "train.steps=5"},
		Progress: func(task string, _, _ int) train.Bar { return announcer{task} },
	}
	trained, err := train.Run(context.Background(), options)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(trained.Steps, "steps")

	options.Base = trained.Model // makes it fine-tuning
	options.Out = filepath.Join(folder, "tuned")
	options.Progress = nil
	tuned, err := train.Run(context.Background(), options)
	fmt.Println(filepath.Base(tuned.Model), err)
	// Output:
	// done: tracking
	// done: reading
	// done: rectifier
	// done: backbone
	// 10 steps
	// model.safetensors <nil>
}
