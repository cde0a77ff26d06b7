package train

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/cluster"
)

// checkAgreement wants all processes at one step of one run. It also holds the leader's first write until all have read.
func (t *trainer) checkAgreement() error {
	if t.job.Group == nil {
		return nil
	}
	settings := config.Flatten(t.job.Settings)
	maps.DeleteFunc(settings, func(key string, _ any) bool { return mayChange(key) })
	var plan []any
	for _, st := range t.stages {
		plan = append(plan, st.name, st.steps, st.batch, st.modules)
	}
	digest := func(values ...any) [sha256.Size]byte { return sha256.Sum256(fmt.Appendln(nil, values...)) }
	all, err := cluster.AllGather(t.job.Group, map[string][sha256.Size]byte{
		"settings": digest(settings, plan, t.job.Settings.Train.LogEvery, t.job.Settings.Train.CheckpointEvery, t.state.Base, t.state.Teacher),
		"photos":   digest(t.state.Data), "checkpoints": digest(t.state.Done, t.state.Finished),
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

func (t *trainer) checkSame(saved state) error {
	const shown = 10
	lines := t.changes(saved)
	if len(lines) == 0 {
		return nil
	}
	if len(lines) > shown {
		lines = append(lines[:shown], fmt.Sprintf("and %d more", len(lines)-shown))
	}
	return fmt.Errorf("%s holds another run:\n  %s\nUndo that to continue it, choose another --out, or replace it with --force",
		t.job.Folder, strings.Join(lines, "\n  "))
}

// checkBase refuses to change the shape of a module that is already trained, and to replace the model itself.
func (t *trainer) checkBase() error {
	base, now := t.job.Base.Card.Architecture, t.job.Settings.Architecture
	addsOrDropsRectifier := base.Rectifier.Grid == 0 || now.Rectifier.Grid == 0
	replacesAggregator := base.Aggregator.Name == "mean" || base.Aggregator.Name != now.Aggregator.Name
	changed := config.Differences(base, now, func(key string) bool {
		module, _, _ := strings.Cut(key, ".")
		return key == "backbone.dropout" || key == "rectifier.turn" ||
			module == "rectifier" && addsOrDropsRectifier || module == "aggregator" && replacesAggregator
	})
	if len(changed) > 0 {
		return fmt.Errorf("fine-tuning keeps the shape of %s, but %s", t.job.Base.Path, strings.Join(changed, ", and "))
	}
	if _, found := atomicfile.Existing(t.dir.Files()).Find(t.job.Base.Path); found {
		return fmt.Errorf("the run would replace %s, which it starts from: choose another --out", t.job.Base.Path)
	}
	return nil
}

// mayChange lists the settings that do not make a run a different one.
func mayChange(key string) bool {
	return strings.HasPrefix(key, "data.") || slices.Contains([]string{
		"detector.path", "detector.url", "video.ffmpeg", "precision", "threads", "pinned", "kernels", "graphs", "train.chunk", "train.steps", "train.epochs", "train.min_steps",
		"train.log_every", "train.checkpoint_every", "train.checkpoint_seconds", "train.keep_checkpoints",
	}, key)
}

// changes describes how a run differs from the saved one.
func (t *trainer) changes(saved state) []string {
	now := t.state
	lines := config.Differences(saved.Settings, now.Settings, mayChange)
	if saved.Base != now.Base && (t.job.Base == nil || !t.job.Base.HasChecksum(saved.Base)) {
		lines = append(lines, "the model that it starts from is another")
	}
	if saved.Teacher != now.Teacher {
		lines = append(lines, "its teacher is another")
	}
	if now.Data == nil {
		return lines
	}
	names := slices.Concat(slices.Collect(maps.Keys(saved.Data)), slices.Collect(maps.Keys(now.Data)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch before, after := saved.Data[name], now.Data[name]; {
		case before == "":
			lines = append(lines, fmt.Sprintf("%q is new, with %s", name, after))
		case after == "":
			lines = append(lines, fmt.Sprintf("%q is gone, and had %s", name, before))
		case before != after:
			lines = append(lines, fmt.Sprintf("%q had %s and now has %s", name, before, after))
		}
	}
	return lines
}
