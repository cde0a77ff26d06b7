package train

import (
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/nn/loss"
)

// Modules that exist only in training.
const (
	priorModule   = "prior"
	decoderModule = "decoder"
)

// kind is what a stage's name stands for.
type kind struct {
	modules    []string         // whose parameters learn, unless they are frozen or absent
	input      input            // gives its batches
	forward    func(*objective) // gives its losses, and the features for the recognition loss
	recognises bool             // it has a recognition loss, and is validated
	decodes    bool             // it trains the paper's mapping unit as an autoencoder, and needs that aggregator
}

// kinds holds the choices for train.stages.
var kinds = config.NewTable[kind]("stage")

func init() {
	const rectifier, backbone, aggregator = model.Rectifier, model.Backbone, model.Aggregator
	kinds.Add("prior", kind{modules: []string{priorModule}, input: canonicalFaces, forward: denoise})
	kinds.Add("rectifier", kind{modules: []string{rectifier}, input: photos, forward: rectifyAlone})
	kinds.Add("backbone", kind{modules: []string{backbone}, input: photos, forward: embedPhotos, recognises: true})
	kinds.Add("photos", kind{modules: []string{rectifier, backbone}, input: photos, forward: embedPhotos, recognises: true})
	kinds.Add("mapping", kind{modules: []string{aggregator}, input: cachedSets, forward: reconstruct, decodes: true})
	kinds.Add("aggregator", kind{modules: []string{aggregator}, input: cachedSets, forward: aggregateCached, recognises: true})
	kinds.Add("sets", kind{modules: []string{rectifier, backbone, aggregator}, input: setsOfFrames, forward: embedSets, recognises: true})
}

// stage is a kind with every setting resolved.
type stage struct {
	kind
	name         string
	steps, batch int
	optimizer    string
	rate         float64
	loss         string
}

func (st stage) learns(module string) bool { return slices.Contains(st.modules, module) }

// needsPairs reports whether the loss compares faces with each other, not with classes.
func (st stage) needsPairs() bool { return st.recognises && loss.Table.Get(st.loss).NeedsPairs }

// needsAnchors reports whether the loss compares faces with the base model's vectors.
func (st stage) needsAnchors() bool { return st.recognises && loss.Table.Get(st.loss).NeedsAnchors }

// needsTeacher reports whether the loss compares faces with a teacher's vectors.
func (st stage) needsTeacher() bool { return st.recognises && loss.Table.Get(st.loss).NeedsTeacher }

// classifiesStrangers reports whether the folder "unknown" is a class.
func (st stage) classifiesStrangers() bool {
	return st.recognises && loss.Table.Get(st.loss).TakesStrangers
}
