package audit

import (
	"slices"
	"testing"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/internal/tensortest"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/model"
)

func TestAnotherPersonsPhotoIsMislabelledAndAHardOneIsNot(t *testing.T) {
	const size, photos = 128, 6
	random := seeded.Random(0, "labels", 0)
	near := func(centre []float32) []float32 {
		vector := slices.Clone(centre)
		for i := range vector {
			vector[i] += float32(random.NormFloat64())
		}
		return vector
	}
	people := make(data.People, 20)
	var vectors [][]float32
	for i := range people {
		people[i].Photos = make([]data.Photo, photos)
		centre := near(make([]float32, size))
		for range photos {
			vectors = append(vectors, model.Unit(near(centre)))
		}
	}
	vectors[3], vectors[50] = vectors[50], vectors[3]
	vectors[20] = model.Unit(near(make([]float32, size)))
	for i, isWrong := range testkit.Must(Mislabelled(t.Context(), tensortest.Device, people, vectors)) {
		if isWrong != (i == 3 || i == 50) {
			t.Errorf("photo %d is mislabelled: %v", i, isWrong)
		}
	}
}
