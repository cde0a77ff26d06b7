package eval

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/sample"
	"github.com/gridface/gridface/model"
)

// usualScalings are the means and deviations that published networks take.
var usualScalings = [][2]config.Levels{
	{config.Grey(127.5), config.Grey(127.5)},
	{config.Grey(0), config.Grey(255)},
	{config.Grey(0), config.Grey(1)},
	{config.Grey(127.5), config.Grey(1)},
	{{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}}, // ImageNet's
}

// checkPreprocessing refuses an imported model that tells people apart clearly better with another scaling or channel order.
func (t Test) checkPreprocessing(file *model.File, benchmark Benchmark) error {
	const fewestPeople = 24
	isImported := len(file.TrainedOn) == 0 && file.Card.Rectifier.Grid == 0 && file.Card.Aggregator.Name == "mean"
	if !isImported {
		return nil
	}
	pairs, err := t.somePairs(benchmark)
	people := len(pairs) / t.Model.Input.Bytes() / 2
	if err != nil || people < fewestPeople {
		return err
	}
	own := file.Card.Backbone
	best, bestScore := own, t.separation(file, own, pairs)
	ownScore := bestScore
	try := func(other config.Backbone) {
		if other == own {
			return
		}
		if score := t.separation(file, other, pairs); score > bestScore {
			best, bestScore = other, score
		}
	}
	for _, scaling := range usualScalings {
		other := own
		other.Mean, other.Std = scaling[0], scaling[1]
		try(other)
	}
	swapped := best
	swapped.BGR = !best.BGR
	try(swapped)
	// A model that can hardly tell these people apart in any way says nothing about its input.
	const leastUseful = 2
	clearGain := 1 + 0.5/math.Sqrt(float64(people))
	if bestScore < max(clearGain*ownScore, leastUseful) {
		return nil
	}
	return fmt.Errorf("%s tells these people apart clearly better with other preprocessing (d′ %.1f, not %.1f): "+
		"import it again with --mean %v --std %v --bgr=%t, or keep it as it is with --force", file.Path, bestScore, ownScore, best.Mean, best.Std, best.BGR)
}

// somePairs draws two crops of each of some people, one pair after another.
func (t Test) somePairs(benchmark Benchmark) (pairs []byte, err error) {
	const mostPeople = 100
	if err := t.Loader.Inspect(benchmark.Photos); err != nil {
		return nil, err
	}
	photos := map[string][]data.Shot{}
	for _, item := range benchmark.Items {
		photos[item.Person] = append(photos[item.Person], data.Shot{Photo: &benchmark.Photos[item.Photos[0]]})
	}
	maps.DeleteFunc(photos, func(person string, shots []data.Shot) bool { return len(shots) < 2 || person == "" })
	for _, person := range sample.Evenly(slices.Sorted(maps.Keys(photos)), mostPeople) {
		if pair, skipped := t.Loader.RenderReadable(sample.Evenly(photos[person], 2)); skipped == nil {
			pairs = append(pairs, pair...)
		}
	}
	return pairs, nil
}

// separation is d′: how many deviations lie between the scores of one person and those of two. It is 0 if the model fails.
func (t Test) separation(file *model.File, backbone config.Backbone, pairs []byte) float64 {
	variant := *file
	variant.Card.Backbone = backbone
	m, err := variant.Build(t.Model.Runtime)
	if err != nil {
		return 0
	}
	defer m.Close()
	vectors, err := m.FrameFeatures(pairs, false)
	if err != nil {
		return 0
	}
	var genuine, impostor []float64
	for i := range vectors {
		vectors[i] = model.Unit(vectors[i])
		for j := range i {
			if score := model.Dot(vectors[i], vectors[j]); i/2 == j/2 {
				genuine = append(genuine, score)
			} else {
				impostor = append(impostor, score)
			}
		}
	}
	sameMean, sameVariance := stat.MeanVariance(genuine, nil)
	otherMean, otherVariance := stat.MeanVariance(impostor, nil)
	return max(sameMean-otherMean, 0) / math.Sqrt((sameVariance+otherVariance)/2+1e-12)
}
