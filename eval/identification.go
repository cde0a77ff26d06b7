package eval

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/gridface/gridface/tensor"
)

// Identification sums up searches of a gallery.
type Identification struct {
	Gallery       int                 `json:"gallery"`
	Mated         int                 `json:"mated_probes"`
	Strangers     int                 `json:"unmated_probes"`
	Rank1         float64             `json:"rank1"`
	Rank1Interval Interval            `json:"rank1_interval"`
	CMC           []float64           `json:"cmc"` // for ranks 1, 2 …
	Rank1ByYaw    map[int]float64     `json:"rank1_by_yaw,omitempty"`
	TPIRAtFPIR    map[string]*float64 `json:"tpir_at_fpir,omitempty"` // also called DIR at FAR; null where it cannot be measured
	TPIRIntervals map[string]Interval `json:"tpir_intervals,omitempty"`
}

// search is the outcome for one probe.
type search struct {
	person      int
	yaw         *int
	mate, other float32 // the best scores of the right person, and of anyone else
	rank        int     // 1 + the other entries that score at least as well as the mate
}

func (s search) isMated() bool { return !math.IsInf(float64(s.mate), -1) }

func pick[T any](all []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = all[position]
	}
	return picked
}

func searchGallery(ctx context.Context, device tensor.Device, vectors Vectors, items []Item, people []int, part Part) ([]search, error) {
	searches := make([]search, len(part.Probes))
	enrolled := pick(people, part.Gallery)
	for i, probe := range part.Probes {
		searches[i] = search{person: people[probe], yaw: items[probe].Yaw, mate: float32(math.Inf(-1)), other: -1, rank: 1}
	}
	probes := Vectors{pick(vectors.Rows, part.Probes), vectors.ByDistance}
	gallery := pick(vectors.Rows, part.Gallery)
	each := func(visit func(s *search, isMate bool, score float32)) error {
		return probes.blocks(ctx, device, gallery, false, func(probe, first int, scores []float32) {
			for i, score := range scores {
				visit(&searches[probe], enrolled[first+i] == searches[probe].person, score)
			}
		})
	}
	err := each(func(s *search, isMate bool, score float32) {
		if isMate {
			s.mate = max(s.mate, score)
		} else {
			s.other = max(s.other, score)
		}
	})
	if err != nil {
		return nil, err
	}
	return searches, each(func(s *search, isMate bool, score float32) {
		if !isMate && score >= s.mate {
			s.rank++
		}
	})
}

func identify(searches []search, gallery int) (*Identification, error) {
	const mostRanks = 20
	mated := slices.DeleteFunc(slices.Clone(searches), func(s search) bool { return !s.isMated() })
	if len(mated) == 0 {
		return nil, errors.New("no probe shows a person of the gallery")
	}
	result := &Identification{Gallery: gallery, Mated: len(mated), Strangers: len(searches) - len(mated)}
	for rank := 1; rank <= min(mostRanks, gallery); rank++ {
		rate, _ := shareOf(mated, func(s search) bool { return s.rank <= rank }).rate()
		result.CMC = append(result.CMC, rate)
	}
	isFirst := func(s search) bool { return s.rank == 1 }
	result.Rank1 = result.CMC[0]
	result.Rank1Interval = shareOf(mated, isFirst).interval(1)

	byYaw := map[int][]search{}
	for _, s := range mated {
		if s.yaw != nil {
			byYaw[*s.yaw] = append(byYaw[*s.yaw], s)
		}
	}
	result.Rank1ByYaw = map[int]float64{}
	for yaw, group := range byYaw {
		result.Rank1ByYaw[yaw], _ = shareOf(group, isFirst).rate()
	}
	if result.Strangers > 0 {
		result.addOpenSet(searches, mated)
	}
	return result, nil
}

// addOpenSet finds how many mates come first and pass the threshold that a share of the strangers passes.
func (result *Identification) addOpenSet(searches, mated []search) {
	var counts tally
	for _, s := range searches {
		if !s.isMated() {
			counts.add(s.other, false)
		} else if s.rank == 1 {
			counts.add(s.mate, true)
		}
	}
	curve := counts.curve()
	result.TPIRAtFPIR = map[string]*float64{}
	result.TPIRIntervals = map[string]Interval{}
	for _, fpir := range FARs[:3] {
		result.TPIRAtFPIR[RateKey(fpir)] = nil
		if curve.CanMeasure(fpir) {
			threshold := curve.At(fpir).Threshold
			found := shareOf(mated, func(s search) bool { return s.rank == 1 && fromStep(toStep(s.mate)) >= threshold })
			rate, _ := found.rate()
			result.TPIRAtFPIR[RateKey(fpir)] = &rate
			result.TPIRIntervals[RateKey(fpir)] = found.interval(1)
		}
	}
}

func shareOf(searches []search, succeeded func(search) bool) shareByPerson {
	people := slices.MaxFunc(searches, func(a, b search) int { return a.person - b.person }).person + 1
	share := shareByPerson{make([]int64, people), make([]int64, people), 1}
	for _, s := range searches {
		share.pairs[s.person]++
		if succeeded(s) {
			share.accepted[s.person]++
		}
	}
	return share
}
