package sample

import (
	"errors"
	"slices"

	"github.com/gridface/gridface/data"
)

// Plan lists what a batch will show. Samplers make it from the seed and the step alone, without reading any file.
type Plan struct {
	Shots   []data.Shot
	Labels  []int // one for each photo, or for each set
	Lengths []int // of the sets, whose shots follow one another; nil for photos
}

// Sets cuts the shots into their sets.
func (p Plan) Sets() (sets [][]data.Shot) {
	shots := p.Shots
	for _, length := range p.Lengths {
		sets = append(sets, shots[:length])
		shots = shots[length:]
	}
	return sets
}

// Slice keeps the photos or sets from first up to end.
func (p Plan) Slice(first, end int) Plan {
	if p.Lengths == nil {
		return Plan{Shots: p.Shots[first:end], Labels: p.Labels[first:end]}
	}
	return Plan{slices.Concat(p.Sets()[first:end]...), p.Labels[first:end], p.Lengths[first:end]}
}

// Without drops the photos or sets that have a failed shot, from the plan and from its rendered pixels.
func (p Plan) Without(failures []error, pixels []byte) (kept Plan, keptPixels []byte) {
	if errors.Join(failures...) == nil {
		return p, pixels
	}
	size := len(pixels) / len(p.Shots)
	first := 0
	for i := range p.Labels {
		item := p.Slice(i, i+1)
		end := first + len(item.Shots)
		if errors.Join(failures[first:end]...) == nil {
			kept.Shots = append(kept.Shots, item.Shots...)
			kept.Labels = append(kept.Labels, item.Labels...)
			kept.Lengths = append(kept.Lengths, item.Lengths...)
			keptPixels = append(keptPixels, pixels[first*size:end*size]...)
		}
		first = end
	}
	return kept, keptPixels
}
