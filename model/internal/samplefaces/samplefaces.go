// Package samplefaces draws synthetic crops to try a model on.
package samplefaces

import (
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/synthetic"
)

// Draw returns interleaved RGB crops of different people, one after another.
func Draw(size config.Input, seed, count int) []byte {
	faces := make([]byte, count*size.Bytes())
	for i := range count {
		align.NewReadyFace(synthetic.Face(uint64(seed), i, 0), size, false).Render(align.View{}, faces[i*size.Bytes():][:size.Bytes()])
	}
	return faces
}
