// Package config reads and checks the settings. config.yaml, at the root, explains each.
package config

// Settings is config.yaml.
type Settings struct {
	Seed      uint64 `json:"seed"`
	Precision string `json:"precision" validate:"oneof=auto fp32 bf16 fp16 int8"`
	Threads   int    `json:"threads" validate:"min=0,max=1024"`
	Pinned    bool   `json:"pinned"`
	Kernels   bool   `json:"kernels"`
	Graphs    bool   `json:"graphs"`
	Architecture
	Prior      Prior            `json:"prior"`
	Loss       Loss             `json:"loss"`
	Train      Train            `json:"train"`
	Stages     map[string]Stage `json:"stages" validate:"dive"`
	Augment    Augment          `json:"augment"`
	Sets       Sets             `json:"sets"`
	Validation Validation       `json:"validation"`
	Data       Data             `json:"data"`
	Detector   Detector         `json:"detector"`
	Video      Video            `json:"video"`
}

// Architecture is all that is needed to build a model. Model files store it, so its JSON is part of their format.
type Architecture struct {
	Input      Input      `json:"input"`
	Rectifier  Rectifier  `json:"rectifier"`
	Backbone   Backbone   `json:"backbone"`
	Aggregator Aggregator `json:"aggregator"`
}

// Input is the size of an aligned face.
type Input struct {
	Width  int `json:"width" validate:"min=32,max=1024"`
	Height int `json:"height" validate:"min=32,max=1024"`
}

// Bytes is the size of one face as interleaved RGB.
func (i Input) Bytes() int { return i.Width * i.Height * 3 }

// Rectifier describes GridFace's network.
type Rectifier struct {
	Grid    int     `json:"grid" validate:"min=0,max=64"`
	Network string  `json:"network" validate:"oneof=light paper"`
	Modes   int     `json:"modes" validate:"min=0,max=16"`
	Shared  bool    `json:"shared"`
	Centred bool    `json:"centred"`
	Turn    float64 `json:"turn" validate:"min=0,max=1"`
	Gain    float64 `json:"gain" validate:"gt=0,max=100"`
}

// The names of the backbones that come with their own code or graph.
const (
	TorchScript = "torchscript"
	ONNX        = "onnx"
)

// Backbone describes the network from a face to its features.
type Backbone struct {
	Name     string  `json:"name" validate:"in=backbone"`
	Features int     `json:"features" validate:"min=2,max=8192"`
	Dropout  float64 `json:"dropout" validate:"min=0,lt=1"`
	Mean     Levels  `json:"mean" validate:"dive,min=0,max=255"`
	Std      Levels  `json:"std" validate:"dive,gt=0,max=1000"`
	BGR      bool    `json:"bgr"`
}

// Aggregator describes the network from a set's features to its vector.
type Aggregator struct {
	Name     string `json:"name" validate:"in=aggregator"`
	Groups   int    `json:"groups" validate:"min=1,max=64"`
	Hidden   int    `json:"hidden" validate:"min=1,max=8192"`
	Window   int    `json:"window" validate:"min=2,max=256"`
	Vectors  int    `json:"vectors" validate:"min=1,max=256"`
	Reduce   int    `json:"reduce" validate:"min=2,max=256"`
	Features int    `json:"features" validate:"min=2,max=8192"`
}

// Prior describes the denoising autoencoder and its faces.
type Prior struct {
	Sigma float64 `json:"sigma" validate:"gt=0,max=1"`
	Share float64 `json:"share" validate:"gt=0,max=1"`
	Faces string  `json:"faces"`
}

// Loss names the recognition loss and weighs the rectifier's.
type Loss struct {
	Name        string  `json:"name" validate:"in=loss"`
	Margin      float64 `json:"margin" validate:"min=-1,max=2"`
	Scale       float64 `json:"scale" validate:"min=0,max=1000"`
	Sample      float64 `json:"sample" validate:"gt=0,max=1"`
	Mining      string  `json:"mining" validate:"oneof=all hardest"`
	Hold        float64 `json:"hold" validate:"min=0,max=1000"`
	Blend       float64 `json:"blend" validate:"min=0,lt=1"`
	Deformation float64 `json:"deformation" validate:"min=0"`
	Prior       float64 `json:"prior" validate:"min=0"`
	Undo        float64 `json:"undo" validate:"min=0"`
}

// Train holds what all stages have in common.
type Train struct {
	Stages            []string           `json:"stages" validate:"min=1,unique,dive,in=stage"`
	Steps             int                `json:"steps" validate:"min=0"`
	Epochs            float64            `json:"epochs" validate:"gt=0,max=1000000"`
	MinSteps          int                `json:"min_steps" validate:"min=1"`
	Batch             int                `json:"batch" validate:"omitzero,min=4,max=65536"`
	Chunk             int                `json:"chunk" validate:"omitzero,min=4"`
	PerPerson         int                `json:"per_person" validate:"min=2"`
	Optimizer         string             `json:"optimizer" validate:"oneof=muon adamw sgd"`
	LearningRate      float64            `json:"learning_rate" validate:"gt=0"`
	Momentum          float64            `json:"momentum" validate:"min=0,lt=1"`
	WeightDecay       float64            `json:"weight_decay" validate:"min=0"`
	Clip              float64            `json:"clip" validate:"min=0"`
	Schedule          string             `json:"schedule" validate:"oneof=cosine polynomial plateau"`
	Warmup            float64            `json:"warmup" validate:"min=0,lt=1"`
	Power             float64            `json:"power" validate:"min=0"`
	Patience          int                `json:"patience" validate:"min=1"`
	Rates             map[string]float64 `json:"rates" validate:"dive,gt=0"`
	Freeze            []string           `json:"freeze" validate:"dive,oneof=rectifier backbone aggregator statistics"`
	LogEvery          int                `json:"log_every" validate:"min=1"`
	CheckpointEvery   int                `json:"checkpoint_every" validate:"min=0"`
	CheckpointSeconds int                `json:"checkpoint_seconds" validate:"min=1"`
	KeepCheckpoints   int                `json:"keep_checkpoints" validate:"min=1"`
}

// Stage is where one stage departs from Train and Loss.
type Stage struct {
	Length       float64 `json:"length" validate:"gt=0,max=1000"`
	Batch        int     `json:"batch" validate:"omitzero,min=4,max=65536"`
	Optimizer    string  `json:"optimizer" validate:"omitzero,oneof=muon adamw sgd"`
	LearningRate float64 `json:"learning_rate" validate:"min=0"`
	Loss         string  `json:"loss" validate:"omitzero,in=loss"`
}

// Augment varies the training photos.
type Augment struct {
	LandmarkNoise float64 `json:"landmark_noise" validate:"min=0,max=0.5"`
	Mirror        bool    `json:"mirror"`
	Contrast      float64 `json:"contrast" validate:"min=0,max=1"`
	Brightness    float64 `json:"brightness" validate:"min=0,max=1"`
	Colour        float64 `json:"colour" validate:"min=0,max=1"`
	Erase         float64 `json:"erase" validate:"min=0,max=1"`
	Disguise      float64 `json:"disguise" validate:"min=0,max=1"`
}

// Sets says where training sets come from.
type Sets struct {
	MinFrames    int     `json:"min_frames" validate:"min=1"`
	MaxFrames    int     `json:"max_frames" validate:"min=1,max=1024"`
	JointFrames  int     `json:"joint_frames" validate:"min=1"`
	Folders      float64 `json:"folders" validate:"min=0"`
	Photos       float64 `json:"photos" validate:"min=0"`
	Clips        float64 `json:"clips" validate:"min=0"`
	Disguise     float64 `json:"disguise" validate:"min=0,max=1"`
	Strays       float64 `json:"strays" validate:"min=0,max=1"`
	CachedFrames int     `json:"cached_frames" validate:"min=1"`
}

// Validation says who is held out, and how they are used.
type Validation struct {
	Share       float64 `json:"share" validate:"min=0,max=0.5"`
	MinPeople   int     `json:"min_people" validate:"min=4"`
	MaxPeople   int     `json:"max_people" validate:"min=2"`
	MaxPhotos   int     `json:"max_photos" validate:"min=2"`
	Every       int     `json:"every" validate:"min=0"`
	FAR         float64 `json:"far" validate:"gt=0,lt=1"`
	RequireGain bool    `json:"require_gain"`
}

// Data limits the loading of photos.
type Data struct {
	CacheMB       int     `json:"cache_mb" validate:"min=0,max=100000000"`
	MaxUnreadable float64 `json:"max_unreadable" validate:"min=0,max=1"`
}

// Detector says where the face detector is, and how sure it must be.
type Detector struct {
	Path     string  `json:"path"`
	URL      string  `json:"url"`
	MinScore float64 `json:"min_score" validate:"min=0.1,max=1"`
}

// Video says how videos are read.
type Video struct {
	FPS       float64 `json:"fps" validate:"min=0.01,max=240"`
	MaxSide   int     `json:"max_side" validate:"min=160"`
	MaxFrames int     `json:"max_frames" validate:"min=2"`
	FFmpeg    string  `json:"ffmpeg"`
}
