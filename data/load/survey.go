package load

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/fault"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/seeded"
)

// Survey is what one pass over a data set found.
type Survey struct {
	People     data.People       // with only their readable photos, and the landmarks that were detected
	Checksums  map[string]string // by person: changes with their photos and landmarks
	Unreadable []error
}

// Survey reads every photo once, which also fills the cache. It calls done after each.
func (l *Loader) Survey(ctx context.Context, people data.People, done func()) (*Survey, error) {
	if people.ArePacked() {
		return surveyPack(people), nil
	}
	photos := people.Photos()
	if err := l.Inspect(photos); err != nil {
		return nil, err
	}
	checksums := make([]uint32, len(photos))
	failures := make([]error, len(photos))
	err := parallel.For(len(photos), func(i int) error {
		photos[i], checksums[i], failures[i] = l.surveyPhoto(photos[i])
		if fault.IsFatal(failures[i]) {
			return failures[i]
		}
		done()
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	survey := &Survey{Checksums: map[string]string{}}
	next := 0
	for _, person := range people {
		readable := data.Person{Name: person.Name}
		var sum uint32
		for range person.Photos {
			if failures[next] != nil {
				survey.Unreadable = append(survey.Unreadable, failures[next])
			} else {
				readable.Photos = append(readable.Photos, photos[next])
				sum += checksums[next]
			}
			next++
		}
		if len(readable.Photos) > 0 {
			survey.People = append(survey.People, readable)
			survey.note(readable, sum)
		}
	}
	return survey, nil
}

// surveyPhoto returns the photo with the landmarks that were detected, and a checksum of all that its face depends on.
func (l *Loader) surveyPhoto(photo data.Photo) (data.Photo, uint32, error) {
	face, checksum, err := l.read(photo)
	if err != nil {
		return photo, 0, err
	}
	if face.Detected != nil {
		photo.Landmarks = &face.Detected.Landmarks
	}
	return photo, crc32.Update(checksum, crc32.IEEETable, fmt.Append(nil, photo.Name, photo.Landmarks)), nil
}

// surveyPack reads nothing: millions are too many to read first, so records are checked as they are used.
func surveyPack(people data.People) *Survey {
	survey := &Survey{People: people, Checksums: make(map[string]string, len(people))}
	for _, person := range people {
		var sum uint32
		for i := range person.Count() {
			sum += uint32(person.Offset(i))
		}
		survey.note(person, sum)
	}
	return survey
}

// note spells a name as JSON will, with U+FFFD for each byte that is not UTF-8. People who are then spelt alike share an entry.
func (s *Survey) note(person data.Person, checksum uint32) {
	name := string([]rune(person.Name))
	if s.Checksums[name] != "" {
		s.Checksums[name] += " and "
	}
	s.Checksums[name] += fmt.Sprintf("%d photos (checksum %08x)", person.Count(), checksum)
}

// MostFrontal returns that share of the photos, judged by their landmarks, or by their symmetry if they have none.
func (l *Loader) MostFrontal(photos []data.Photo, share float64) ([]data.Photo, error) {
	type judged struct {
		data.Photo
		turn float64
	}
	ranking := make([]judged, len(photos))
	err := parallel.For(len(photos), func(i int) error {
		ranking[i].Photo = photos[i]
		if photos[i].Landmarks != nil {
			ranking[i].turn = 1 - photos[i].Landmarks.Likeness()
			return nil
		}
		face, err := l.Load(photos[i])
		switch {
		case err == nil:
			ranking[i].turn = face.Asymmetry()
		case photos[i].IsPacked(): // its records have not been read before, and some may be broken
			ranking[i].turn = math.Inf(1)
		default:
			return err
		}
		return nil
	})
	slices.SortStableFunc(ranking, func(a, b judged) int { return cmp.Compare(a.turn, b.turn) })
	frontal := make([]data.Photo, max(1, int(share*float64(len(photos)))))
	for i := range frontal {
		frontal[i] = ranking[i].Photo
	}
	return frontal, err
}

// Pairable keeps the photos that give a face, and the people who have two. It also returns why the other photos give none.
func (l *Loader) Pairable(people data.People) (kept data.People, failures []error) {
	for _, person := range people {
		person.Photos = slices.DeleteFunc(slices.Clone(person.Photos), func(photo data.Photo) bool {
			_, err := l.Load(photo)
			if err != nil {
				failures = append(failures, err)
			}
			return err != nil
		})
		if len(person.Photos) >= 2 {
			kept = append(kept, person)
		}
	}
	return kept, failures
}

// ReadableOf is the person, or for a pack those of at most count random records that can be read.
func (l *Loader) ReadableOf(person data.Person, count int, random *rand.Rand) data.Person {
	if !person.Photo(0).IsPacked() {
		return person
	}
	some := data.Person{Name: person.Name}
	for _, i := range seeded.Choose(random, person.Count(), count) {
		photo := *person.Photo(i)
		if _, err := l.Load(photo); err == nil {
			some.Photos = append(some.Photos, photo)
		}
	}
	return some
}

// Detected lists the photos that have landmarks after a survey, and had none before it.
func Detected(before, after data.People) (photos []data.Photo) {
	had := map[string]bool{}
	for _, person := range before {
		for _, photo := range person.Photos {
			if photo.Landmarks != nil {
				had[photo.Path] = true
			}
		}
	}
	for _, person := range after {
		for _, photo := range person.Photos {
			if photo.Landmarks != nil && !had[photo.Path] {
				photos = append(photos, photo)
			}
		}
	}
	return photos
}
