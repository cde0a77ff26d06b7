// Package face is the API for Go programs: open a model, then detect, embed, verify and identify.
//
// A Recognizer is safe for many goroutines, and runs their faces through the model together.
package face

import (
	"cmp"
	"context"
	"image"
	"sync"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/internal/embed"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/quality"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/published"
)

// Why an input has no one face to judge. Test for them with errors.Is.
var (
	ErrNoFace       = detect.ErrNoFace
	ErrSeveralFaces = detect.ErrSeveralFaces
	ErrPoorFace     = quality.ErrPoor // the error that wraps it gives the cause
	ErrMixed        = embed.ErrMixed  // the error that wraps it names the odd files
)

// ErrClosed means that the Recognizer was closed.
var ErrClosed = fault.ErrClosed

// Box is a rectangle in pixels, from the top left of an image's bounds.
type Box = align.Box

// Options may all be left empty.
type Options struct {
	Device    string   // auto, cpu, cuda or cuda:N
	Config    string   // a YAML file of settings
	Set       []string // settings as key=value, such as "detector.path=yunet.onnx"
	Aligned   bool     // images are aligned face crops, so that no detector is needed
	Landmarks string   // a CSV file of landmarks for the files that will be named
}

// Recognizer is an open model with a face detector.
type Recognizer struct {
	judge     *embed.Judge
	landmarks *data.LandmarkTable
	close     func()
}

// Open loads a model file, a checkpoint, the model of a run's folder, or a published model by its name or address.
func Open(path string, options Options) (*Recognizer, error) {
	settings, err := config.Load(config.Sources{File: options.Config, Set: options.Set})
	if err != nil {
		return nil, err
	}
	on, err := model.NewRuntime(cmp.Or(options.Device, "auto"), settings)
	if err != nil {
		return nil, err
	}
	landmarks, err := data.ReadLandmarks(options.Landmarks)
	if err != nil {
		return nil, err
	}
	m, err := published.Open(context.Background(), path, on)
	if err != nil {
		return nil, err
	}
	detector := detect.New(settings.Detector)
	alignment := load.Alignment{ByLandmarks: landmarks != nil, AsTheyAre: options.Aligned}
	judge := embed.NewJudge(m, alignment, detector, settings.Video)
	return &Recognizer{judge: judge, landmarks: landmarks, close: sync.OnceFunc(func() {
		judge.Close()
		detector.Close()
		m.Close()
	})}, nil
}

// Close frees the model. Calls that come later, or are still waiting, fail.
func (r *Recognizer) Close() { r.close() }

// Threshold is the model's calibration, or nil if it has none.
func (r *Recognizer) Threshold() *model.Threshold { return r.judge.Model.Threshold }

// Face is a face that was detected.
type Face struct {
	Box        Box
	Landmarks  [][2]float64 // x and y of the eyes, the nose and the corners of the mouth, from the image's left
	Confidence float64
}

// Detect finds every face, the most prominent first.
func (r *Recognizer) Detect(ctx context.Context, photo image.Image) (faces []Face, err error) {
	if photo, err = accept(ctx, photo); err != nil {
		return nil, err
	}
	found, err := r.judge.Videos.Detector.Find(photo, detect.Search{All: true})
	for _, d := range found {
		faces = append(faces, Face{d.Box, d.Landmarks.Pairs(), d.Score})
	}
	return faces, err
}
