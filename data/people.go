// Package data lists people and their photos: in folders, in packs, and by lists of names or landmarks.
package data

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Person is one sub-folder of a data folder, or one label of a pack.
type Person struct {
	Name   string
	Photos []Photo // empty for a pack's person from IndexPeople, whose photos only the methods give

	pack    *pack
	offsets []int64 // of the records
}

// Count is the number of the person's photos.
func (p Person) Count() int { return len(p.Photos) + len(p.offsets) }

// Photo gives the photo at a position.
func (p Person) Photo(i int) *Photo {
	if p.pack == nil {
		return &p.Photos[i]
	}
	return &Photo{Path: p.pack.file.Name(), Name: p.Name + "/record", record: record{p.pack, p.offsets[i]}}
}

// Offset is that of the photo at a position.
func (p Person) Offset(i int) int64 {
	if p.pack == nil {
		return p.Photos[i].Offset()
	}
	return p.offsets[i]
}

// Slice keeps the photos from first to before end.
func (p Person) Slice(first, end int) Person {
	if p.pack == nil {
		p.Photos = p.Photos[first:end]
	} else {
		p.offsets = p.offsets[first:end]
	}
	return p
}

// Evenly lists at most count of the photos, evenly, so that every sub-folder has its part.
func (p Person) Evenly(count int) Person {
	picked := make([]Photo, min(count, p.Count()))
	for i := range picked {
		picked[i] = *p.Photo(i * p.Count() / len(picked))
	}
	return Person{Name: p.Name, Photos: picked}
}

// Listed has all the photos in Photos.
func (p Person) Listed() Person {
	if p.pack == nil {
		return p
	}
	return p.Evenly(p.Count())
}

// Unknown names the folder of strangers, who have nothing in common but that they are none of the others.
const Unknown = "unknown"

// IsUnknown reports whether this is the folder of strangers.
func (p Person) IsUnknown() bool { return strings.EqualFold(p.Name, Unknown) }

// Sets returns the person's loose photos, and a set for each sub-folder.
func (p Person) Sets() (loose []Photo, folders []Set) {
	for _, photo := range p.Photos {
		switch folder := filepath.Dir(photo.Path); {
		case photo.isListed || filepath.Dir(photo.Name) == p.Name:
			loose = append(loose, photo)
		case len(folders) > 0 && folders[len(folders)-1].Name == folder:
			last := &folders[len(folders)-1]
			last.Photos = append(last.Photos, photo)
		default:
			folders = append(folders, Set{folder, []Photo{photo}})
		}
	}
	return loose, folders
}

// People is a data set. A person's label is their position.
type People []Person

// Photos lists everyone's photos.
func (people People) Photos() (photos []Photo) {
	for _, person := range people {
		photos = append(photos, person.Listed().Photos...)
	}
	return photos
}

// Labels gives the person of each of Photos.
func (people People) Labels() (labels []int) {
	for label, person := range people {
		labels = append(labels, slices.Repeat([]int{label}, person.Count())...)
	}
	return labels
}

// Listed has everyone's photos in Photos.
func (people People) Listed() People {
	listed := slices.Clone(people)
	for i, person := range people {
		listed[i] = person.Listed()
	}
	return listed
}

// Count is the number of photos.
func (people People) Count() (count int) {
	for _, person := range people {
		count += person.Count()
	}
	return count
}

// HaveLandmarks reports whether most photos do.
func (people People) HaveLandmarks() bool {
	with := 0
	for _, person := range people {
		for i := range person.Photos {
			if person.Photos[i].Landmarks != nil {
				with++
			}
		}
	}
	return 2*with > people.Count()
}

// ArePacked reports whether the photos are the records of a pack.
func (people People) ArePacked() bool {
	return len(people) > 0 && people[0].Photo(0).IsPacked()
}

// Names lists the people's names.
func (people People) Names() (names []string) {
	for _, person := range people {
		names = append(names, person.Name)
	}
	return names
}

// Filter keeps the people that keep accepts.
func (people People) Filter(keep func(Person) bool) People {
	return slices.DeleteFunc(slices.Clone(people), func(p Person) bool { return !keep(p) })
}

// FindPeople lists a folder that has one sub-folder for each person, a table of paths and labels, or an insightface pack.
// A list, if named, keeps only the people in it. What is passed over is logged.
func FindPeople(root, list string, landmarks *LandmarkTable) (People, error) {
	people, err := IndexPeople(root, list, landmarks)
	return people.Listed(), err
}

// IndexPeople is FindPeople for training. It leaves a pack's photos unlisted, so that each takes eight bytes.
func IndexPeople(root, list string, landmarks *LandmarkTable) (People, error) {
	return indexPeople(root, list, landmarks, false)
}

// IndexWithStrangers is IndexPeople for work that needs no labels. The files outside any person's folder join the strangers.
func IndexWithStrangers(root, list string, landmarks *LandmarkTable) (People, error) {
	return indexPeople(root, list, landmarks, list == "")
}

func indexPeople(root, list string, landmarks *LandmarkTable, keepsLoose bool) (people People, err error) {
	if pack, isPack := findPack(root); isPack {
		return packedPeople(pack, list)
	}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return labelledPeople(root, list, landmarks)
	}
	var w walk
	defer w.report()
	loose, names, err := w.list(root, "")
	if err != nil {
		return nil, err
	}
	if keepsLoose && len(loose) > 0 {
		landmarks.Attach(loose)
		people = People{{Name: Unknown, Photos: loose}}
	} else {
		for _, photo := range loose {
			w.passOver(photo.Path, causeNoPerson)
		}
	}
	if list != "" {
		if names, err = ListedPeople(list, root, names); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		photos, err := w.photos(root, name, nil)
		if err != nil {
			return nil, err
		}
		if len(photos) > 0 {
			landmarks.Attach(photos)
			people = append(people, Person{Name: name, Photos: photos})
		}
	}
	if len(people) == 0 {
		return nil, fmt.Errorf("%s has no sub-folder with images (it has %d images of its own): put each person's photos in a folder with their name", root, len(loose))
	}
	return people, nil
}

func labelledPeople(table, list string, landmarks *LandmarkTable) (People, error) {
	people, err := readLabelList(table)
	if err != nil {
		return nil, err
	}
	for _, person := range people {
		landmarks.Attach(person.Photos)
	}
	return people.only(list, table)
}

// only keeps the people whom a list names, if there is one. Errors call the data root.
func (people People) only(list, root string) (People, error) {
	if list == "" {
		return people, nil
	}
	names, err := ListedPeople(list, root, people.Names())
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return people.Filter(func(p Person) bool {
		_, isListed := slices.BinarySearch(names, p.Name)
		return isListed
	}), nil
}
