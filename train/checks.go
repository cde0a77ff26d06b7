package train

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/gridface/gridface/cluster"
	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/atomicfile"
)

// checkAgreement wants all processes at one step of one run. It also holds the leader's first write until all have read.
func (r *run) checkAgreement() error {
	if r.Group == nil {
		return nil
	}
	settings := config.Flatten(r.Settings)
	maps.DeleteFunc(settings, func(key string, _ any) bool { return mayChange(key) })
	digest := func(values ...any) [sha256.Size]byte { return sha256.Sum256(fmt.Appendln(nil, values...)) }
	all, err := cluster.Exchange(r.Group, map[string][sha256.Size]byte{
		"settings": digest(settings, r.stages, r.Settings.Train.LogEvery, r.Settings.Train.CheckpointEvery, r.state.Base),
		"photos":   digest(r.state.Data), "checkpoints": digest(r.state.Done, r.state.Finished),
	})
	for rank, digests := range all {
		for what, own := range digests {
			if own != all[0][what] {
				return fmt.Errorf("rank %d sees other %s than rank 0: all need the same command, the same data, and --out on a shared disk", rank, what)
			}
		}
	}
	return err
}

func (r *run) checkSame(saved state) error {
	const shown = 10
	lines := r.changes(saved)
	if len(lines) == 0 {
		return nil
	}
	if len(lines) > shown {
		lines = append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	return fmt.Errorf("%s holds another run:\n  %s\nUndo that to continue it, choose another --out, or replace it with --force",
		r.Folder, strings.Join(lines, "\n  "))
}

// checkBase refuses to change the shape of a module that is already trained, and to replace the model itself.
func (r *run) checkBase() error {
	if r.Base == nil {
		return nil
	}
	r.state.Base = r.Base.Checksum()
	base := r.Base.Card.Architecture
	changed := config.Differences(base, r.Settings.Architecture, func(key string) bool {
		return key == "backbone.dropout" || key == "rectifier.turn" || strings.HasPrefix(key, "rectifier.") && (base.Rectifier.Grid == 0 || r.Settings.Rectifier.Grid == 0) ||
			strings.HasPrefix(key, "aggregator.") && (base.Aggregator.Name == "mean" || base.Aggregator.Name != r.Settings.Aggregator.Name)
	})
	if len(changed) > 0 {
		return fmt.Errorf("fine-tuning keeps the shape of %s, but %s", r.Base.Path, strings.Join(changed, ", and "))
	}
	if _, found := atomicfile.Existing(r.folder.results()).Find(r.Base.Path); found {
		return fmt.Errorf("the run would replace %s, which it starts from: choose another --out", r.Base.Path)
	}
	return nil
}
