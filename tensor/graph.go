package tensor

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gridface/gridface/tensor/internal/gpu"
)

// Graphs replays a job that repeats on a GPU from CUDA graphs, which cost the host one launch in place of hundreds.
//
// A pass of the job is a row of segments, between which anything may happen. A segment must compute from its inputs and
// from weights alone, and always in the same way. The zero value is ready, and needs Close. A nil one never records.
type Graphs struct {
	recordings map[string]*recording
	weights    weightsStamp // that the recordings read
	latest     string
	thread     uintptr
	repeats    int
}

const (
	// Recording costs a few passes, and must follow one on the same thread, which has made cuDNN's and cuBLAS's choices.
	repeatsBeforeRecording = 8
	mostRecordings         = 8
)

// unfixed counts the fixed convolutions that were freed, whose memory a graph may still read.
var unfixed atomic.Uint64

type weightsStamp struct{ generation, unfixed uint64 }

type recording struct{ segments []*segment }

type segment struct {
	graph           gpu.Graph
	inputs, outputs []Tensor // kept; the graph reads and writes their memory
}

// Pass is one run through a job's segments. The zero value runs them as they are.
type Pass struct {
	recording *recording
	next      int
}

// Run calls job, whose first segment takes these inputs.
func (g *Graphs) Run(s *Scope, inputs []Tensor, job func(*Pass)) {
	if g == nil || s.device == CPU || !gpu.HasDriver() {
		job(&Pass{})
		return
	}
	if now := (weightsStamp{generation.Load(), unfixed.Load()}); s.IsFrozen() && now != g.weights {
		g.Close()
		g.weights = now
	}
	key := fmt.Sprint(s.mode, s.normMomentum(), layoutOf(inputs))
	if known := g.recordings[key]; known != nil {
		job(&Pass{recording: known})
	} else if g.isDue(s, key) {
		g.record(key, job)
	} else {
		job(&Pass{})
	}
}

func (g *Graphs) isDue(s *Scope, key string) bool {
	if key != g.latest || s.thread != g.thread {
		g.latest, g.thread, g.repeats = key, s.thread, 0
	}
	g.repeats++
	if g.repeats != repeatsBeforeRecording+1 || len(g.recordings) == mostRecordings {
		return false
	}
	hasRoom, err := gpu.HasRoom(int(s.device))
	must(err)
	return hasRoom
}

func (g *Graphs) record(key string, job func(*Pass)) {
	fresh := &recording{}
	defer func() {
		if g.recordings[key] != fresh { // the job has failed
			fresh.close()
		}
	}()
	job(&Pass{recording: fresh})
	if g.recordings == nil {
		g.recordings = map[string]*recording{}
	}
	g.recordings[key] = fresh
}

// Recordings counts the kinds of pass that are replayed.
func (g *Graphs) Recordings() int { return len(g.recordings) }

// Close frees the recordings. It accepts nil.
func (g *Graphs) Close() {
	if g == nil {
		return
	}
	for _, r := range g.recordings {
		r.close()
	}
	*g = Graphs{}
}

func (r *recording) close() {
	for _, part := range slices.Backward(r.segments) {
		for _, t := range slices.Concat(part.inputs, part.outputs) {
			t.Close()
		}
		part.graph.Free()
	}
}

// Segment gives body's outputs, which hold until the next pass. When it replays, it does not call body, and the outputs
// have no history; so a backward pass through them belongs in a later segment. Inputs and outputs may be absent.
func (p *Pass) Segment(s *Scope, inputs []Tensor, body func(s *Scope, inputs []Tensor) []Tensor) []Tensor {
	if p.recording == nil {
		return body(s, inputs)
	}
	p.next++
	if p.next > len(p.recording.segments) {
		return p.recording.add(s, inputs, body)
	}
	return p.recording.segments[p.next-1].replay(s, inputs)
}

func (r *recording) add(s *Scope, inputs []Tensor, body func(*Scope, []Tensor) []Tensor) []Tensor {
	var earlier gpu.Graph
	if len(r.segments) > 0 {
		earlier = r.segments[0].graph
	}
	part := &segment{inputs: keepEach(s, inputs, func(t Tensor) Tensor { return t.Clone(s) })}
	r.segments = append(r.segments, part)

	var err error
	part.graph, err = gpu.BeginGraph(int(s.device), earlier)
	must(err)
	s.recording = true
	defer func() { s.recording = false }()
	outputs := body(s, part.inputs)
	must(part.graph.End())

	part.outputs = keepEach(s, outputs, func(t Tensor) Tensor { return t.Detach(s) })
	return outputs
}

func (part *segment) replay(s *Scope, inputs []Tensor) []Tensor {
	if got, want := layoutOf(inputs), layoutOf(part.inputs); got != want {
		Fail("tensor: a graph that was recorded for %s was given %s", want, got)
	}
	for i, input := range inputs {
		if input.Defined() {
			part.inputs[i].Overwrite(s, input)
		}
	}
	must(part.graph.Replay())
	return part.outputs
}

func keepEach(s *Scope, tensors []Tensor, convert func(Tensor) Tensor) []Tensor {
	kept := make([]Tensor, len(tensors))
	for i, t := range tensors {
		if t.Defined() {
			kept[i] = convert(t).Keep(s)
		}
	}
	return kept
}

func layoutOf(tensors []Tensor) string {
	var text []byte
	for _, t := range tensors {
		if t.Defined() {
			text = fmt.Append(text, t.DType(), t.Shape())
		}
		text = append(text, ';')
	}
	return string(text)
}
