package sample

import (
	"math/rand/v2"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/seeded"
)

// SetMaker makes training sets from sub-folders of frames, from a person's photos, and by simulating clips.
type SetMaker struct {
	Options
	config.Sets
}

// Make adds count sets of one person to plan. They share no photo, as long as the person has enough.
func (m SetMaker) Make(plan *Plan, random *rand.Rand, person data.Person, label, count int) {
	person = person.Listed()
	_, folders := person.Sets()
	folderOrder := random.Perm(len(folders))
	photoOrder := seeded.Choose(random, len(person.Photos), count*m.MaxFrames)
	for set := range count {
		length := m.MinFrames + random.IntN(m.MaxFrames-m.MinFrames+1)
		var own []int
		for i := set % len(photoOrder); i < len(photoOrder); i += count {
			own = append(own, photoOrder[i])
		}
		var folder []data.Photo
		if len(folders) > 0 {
			folder = folders[folderOrder[set%len(folders)]].Photos
		}
		// A source that cannot give two frames is not used, and a clip can always be made.
		byFolder := m.Folders * float64(min(len(folder)/2, 1))
		byPhotos := m.Photos * float64(min(len(own)/2, 1))
		before := len(plan.Shots)
		switch lot := random.Float64() * (byFolder + byPhotos + m.Clips); {
		case lot < byFolder:
			m.addPhotos(plan, random, folder, slices.Sorted(slices.Values(seeded.Choose(random, len(folder), length))))
		case lot < byFolder+byPhotos:
			m.addPhotos(plan, random, person.Photos, own[:min(length, len(own))])
		default:
			m.addClip(plan, random, &person.Photos[own[0]], length)
		}
		plan.Labels = append(plan.Labels, label)
		plan.Lengths = append(plan.Lengths, len(plan.Shots)-before)
	}
}

func (m SetMaker) addPhotos(plan *Plan, random *rand.Rand, photos []data.Photo, picks []int) {
	// One light and mirror for the whole set, as in a real video.
	view := align.Augmented(random, m.Crop, m.Augment)
	for _, i := range picks {
		view.Misalignment = align.Misalign(random, m.Crop, m.Augment.LandmarkNoise*random.Float64())
		shot := data.Shot{Photo: &photos[i], View: view}
		if m.Disguise > 0 && random.Float64() < m.Disguise {
			shot.View.Look.Cover = align.Disguise(random, m.Crop)
		}
		plan.Shots = append(plan.Shots, shot)
	}
}

func (m SetMaker) addClip(plan *Plan, random *rand.Rand, photo *data.Photo, length int) {
	whole := align.Augmented(random, m.Crop, m.Augment)
	severity := align.Mild + random.Float64()*(align.Harsh-align.Mild)
	for range length {
		view := align.ClipFrame(random, m.Crop, severity)
		view.Mirror = whole.Mirror
		view.Look.Contrast = whole.Look.Contrast
		view.Look.Tint = whole.Look.Tint
		plan.Shots = append(plan.Shots, data.Shot{Photo: photo, View: view})
	}
}

// Sampler plans batches of two sets a person, until they hold about Batch images and at least two people.
func (m SetMaker) Sampler(people data.People) Sampler {
	draw := newPersonDraw(people)
	return func(step int) (plan Plan) {
		random := seeded.Random(m.Seed, m.Stage, step)
		for next := draw.from(random); len(plan.Labels) < 4 || len(plan.Shots)+m.MinFrames+m.MaxFrames <= m.Batch; {
			label := next()
			m.Make(&plan, random, people[label], label, 2)
		}
		return plan
	}
}
