package face_test

import (
	"errors"
	"flag"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kovidgoyal/imaging"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/face"
	"github.com/gridface/gridface/internal/damage"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/seeded"
	"github.com/gridface/gridface/internal/testkit"
)

// These benchmarks measure rates, not time; docs/results.md has their commands and figures.

var (
	measuredModel = flag.String("model", "", "a calibrated model whose verdicts the Rates benchmarks measure")
	measuredSplit = flag.String("split", "DevTest", "the LFW people that they use")
	photosPerKind = flag.Int("photos", 500, "how many people's photos are spoilt in each way")
)

// survey is a model with LFW's people.
type survey struct {
	*face.Recognizer
	people data.People
}

func newSurvey(b *testing.B, options face.Options) survey {
	root := os.Getenv("FACE_DATA")
	if *measuredModel == "" || root == "" {
		b.Skip("it needs -model and FACE_DATA")
	}
	options.Set = slices.Insert(options.Set, 0, "detector.path="+filepath.Join(root, "models/face_detection_yunet_2023mar.onnx"))
	r := testkit.Must(face.Open(*measuredModel, options))
	b.Cleanup(r.Close)
	landmarks := testkit.Must(data.ReadLandmarks(filepath.Join(root, "lfw/landmarks.csv")))
	list := filepath.Join(root, "lfw/people"+*measuredSplit+".txt")
	return survey{r, testkit.Must(data.FindPeople(filepath.Join(root, "lfw/images"), list, landmarks))}
}

// sample is a subject, or why there is none, and its person.
type sample struct {
	face.Subject
	person string
	err    error
}

func (s survey) embed(b *testing.B, photos []data.Photo, change func(photo image.Image, i int) image.Image) []sample {
	samples := make([]sample, len(photos))
	testkit.OK(b, parallel.For(len(photos), func(i int) error {
		samples[i].person = filepath.Dir(photos[i].Name)
		samples[i].Subject, samples[i].err = s.Embed(b.Context(), change(testkit.Must(photos[i].Decode()), i))
		return nil
	}))
	return samples
}

type share struct{ hits, all int }

func (s *share) count(isHit bool) {
	s.all++
	if isHit {
		s.hits++
	}
}

func (s share) rate() float64 { return float64(s.hits) / float64(max(s.all, 1)) }

// report compares every two samples, and each with the others.
// A pair without a verdict does not pass. "Plain" is without margins.
func (s survey) report(b *testing.B, samples []sample, others ...sample) {
	var judged, poor, mixed, far, farOfJudged, tar, plainFAR, plainTAR share
	for i, first := range samples {
		judged.count(first.err == nil)
		poor.count(errors.Is(first.err, face.ErrPoorFace))
		mixed.count(errors.Is(first.err, face.ErrMixed))
		for _, second := range slices.Concat(samples[:i], others) {
			verdict := s.Compare(first.Subject, second.Subject)
			passes := verdict.Outcome == face.Same
			passesPlainly := verdict.Score >= s.Threshold().Score
			if first.person == second.person {
				tar.count(passes)
				plainTAR.count(passesPlainly)
				continue
			}
			far.count(passes)
			if verdict.Outcome != face.NoVerdict {
				farOfJudged.count(passes)
				plainFAR.count(passesPlainly)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(samples)), "subjects")
	for unit, value := range map[string]float64{
		"%judged": 100 * judged.rate(), "%poor": 100 * poor.rate(), "%mixed": 100 * mixed.rate(),
		"%TAR": 100 * tar.rate(), "%TAR-plain": 100 * plainTAR.rate(),
		"‰FAR": 1000 * far.rate(), "‰FAR-of-judged": 1000 * farOfJudged.rate(), "‰FAR-plain": 1000 * plainFAR.rate(),
	} {
		b.ReportMetric(value, unit)
	}
}

// firstPhotos gives up to each photos of the first people who have that many.
func (s survey) firstPhotos(count, each int) (photos []data.Photo) {
	for _, person := range s.people {
		if len(person.Photos) >= each && len(photos) < count {
			photos = append(photos, person.Photos[:each]...)
		}
	}
	return photos
}

func BenchmarkRatesOfCleanPhotos(b *testing.B) {
	s := newSurvey(b, face.Options{})
	s.report(b, s.embed(b, s.people.Photos(), func(photo image.Image, _ int) image.Image { return photo }))
}

func BenchmarkRatesOfSpoiltPhotos(b *testing.B) {
	for group, kinds := range map[string][]damage.Kind{"common": damage.Common, "further": damage.Further, "unforeseen": damage.Unforeseen} {
		for _, kind := range kinds {
			b.Run(group+"/"+kind.Name, func(b *testing.B) {
				s := newSurvey(b, face.Options{})
				s.report(b, s.embed(b, s.firstPhotos(*photosPerKind, 2), func(photo image.Image, i int) image.Image {
					return kind.Apply(photo, seeded.Random(0, kind.Name, i))
				}))
			})
		}
	}
}

// BenchmarkRatesOfCropsWithoutDetector cuts spoilt photos by the clean ones' landmarks, so turned ones stay turned.
func BenchmarkRatesOfCropsWithoutDetector(b *testing.B) {
	for _, kind := range damage.Common {
		b.Run(kind.Name, func(b *testing.B) {
			s := newSurvey(b, face.Options{Aligned: true, Set: []string{"detector.path=none"}})
			photos := s.firstPhotos(*photosPerKind, 2)
			size := config.Input{Width: 112, Height: 112}
			s.report(b, s.embed(b, photos, func(photo image.Image, i int) image.Image {
				crop := make([]byte, size.Bytes())
				testkit.Must(align.NewFace(kind.Apply(photo, seeded.Random(0, kind.Name, i)), *photos[i].Landmarks, size)).Render(align.View{}, crop)
				return media.ToImage(crop, size.Width, size.Height)
			}))
		})
	}
}

func BenchmarkRatesOfResizedPhotos(b *testing.B) {
	for _, side := range []int{112, 113, 128, 129, 224, 225} {
		b.Run(fmt.Sprint(side), func(b *testing.B) {
			s := newSurvey(b, face.Options{})
			s.report(b, s.embed(b, s.firstPhotos(*photosPerKind, 2), func(photo image.Image, _ int) image.Image {
				return imaging.Resize(photo, side, side, imaging.Linear)
			}))
		})
	}
}

// folders takes up to two of each person who has the photos for one.
func (s survey) folders(b *testing.B, size int) (samples []sample) {
	for _, person := range s.people {
		folders := slices.Collect(slices.Chunk(person.Photos, size))
		for _, photos := range folders[:min(len(person.Photos)/size, 2)] {
			subject, err := s.EmbedFile(b.Context(), folderOf(b, photos))
			samples = append(samples, sample{subject, person.Name, err})
		}
	}
	return samples
}

func BenchmarkRatesOfFolders(b *testing.B) {
	var smaller []sample
	for _, size := range []int{3, 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := newSurvey(b, face.Options{})
			samples := s.folders(b, size)
			s.report(b, samples)
			smaller = append(smaller, samples...)
		})
	}
	b.Run("50", func(b *testing.B) {
		s := newSurvey(b, face.Options{})
		s.report(b, s.folders(b, 50), smaller...) // few people have so many photos
	})
}

func BenchmarkRatesOfVideos(b *testing.B) {
	s := newSurvey(b, face.Options{})
	var samples []sample
	for _, signer := range testkit.Must(data.FindPeople(filepath.Join(os.Getenv("FACE_DATA"), "videos/wlasl"), "", nil)) {
		for _, video := range signer.Photos[:min(len(signer.Photos), 2)] {
			subject, err := s.EmbedFile(b.Context(), video.Path)
			samples = append(samples, sample{subject, signer.Name, err})
		}
	}
	s.report(b, samples)
}

// BenchmarkRatesOfMixedFolders adds one stranger's photo to each folder.
func BenchmarkRatesOfMixedFolders(b *testing.B) {
	for _, size := range []int{2, 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := newSurvey(b, face.Options{})
			strangers := s.people.Filter(func(p data.Person) bool { return len(p.Photos) == 1 }).Photos()
			var named share
			for photos := range slices.Chunk(s.firstPhotos(*photosPerKind, size), size) {
				stranger := strangers[named.all]
				_, err := s.EmbedFile(b.Context(), folderOf(b, slices.Concat(photos, []data.Photo{stranger})))
				named.count(errors.Is(err, face.ErrMixed) && strings.Contains(err.Error(), filepath.Base(stranger.Path)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(named.all), "folders")
			b.ReportMetric(100*named.rate(), "%refused")
		})
	}
}

func BenchmarkRatesOfThreePeopleInAFolder(b *testing.B) {
	s := newSurvey(b, face.Options{})
	var refused share
	for photos := range slices.Chunk(s.firstPhotos(*photosPerKind, 1), 3) {
		_, err := s.EmbedFile(b.Context(), folderOf(b, photos))
		refused.count(errors.Is(err, face.ErrMixed))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*refused.rate(), "%refused")
}

func folderOf(t testing.TB, photos []data.Photo) string {
	folder := t.TempDir()
	for _, photo := range photos {
		testkit.OK(t, os.Symlink(photo.Path, filepath.Join(folder, filepath.Base(photo.Path))))
	}
	return folder
}
