package data

import (
	"fmt"
	"image"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/seeded"
)

// Photo is an image, or a video that has not been cut into frames yet.
type Photo struct {
	Path      string
	Name      string           // the path below the folder that the user named, with slashes
	Central   bool             // a benchmark says that there is a face, in the middle or at Rough
	kind      media.Kind       // if it was found by listing
	isListed  bool             // a list gave its label, so its folder means nothing
	record    record           // where it is in a pack
	Landmarks *align.Landmarks // nil if none were given
	Rough     *align.Landmarks // from a benchmark's box around the face, for want of better
	Content   []byte           // the file's bytes, if it is inside another
	Face      *align.Face      // already cut from its picture, which is then not read again
}

// IsPacked reports whether the photo is a record of a pack.
func (p Photo) IsPacked() bool { return p.record.pack != nil }

func (p Photo) String() string {
	if p.IsPacked() {
		return fmt.Sprintf("%s@%d", p.Path, p.record.offset)
	}
	return p.Path
}

// Offset is where a record starts in its pack, and 0 for any other photo.
func (p Photo) Offset() int64 { return p.record.offset }

// IsVideo goes by the content of a file that was found by listing, or else by its ending.
func (p Photo) IsVideo() bool {
	if p.Content != nil {
		return false
	}
	return p.kind == media.Video || p.kind == media.Other && media.HasVideoEnding(p.Path)
}

// Bytes reads the encoded image. Its errors lack the path, which callers put first.
func (p Photo) Bytes() ([]byte, error) {
	switch {
	case p.Content != nil:
		return p.Content, nil
	case p.IsPacked():
		return p.record.image()
	}
	return media.ReadFile(p.Path)
}

// WithPicture lends use the upright picture, within the process's budget for decoding. Errors lack the path.
func (p Photo) WithPicture(use media.Use) error {
	if p.Content == nil && !p.IsPacked() {
		return media.WithFile(p.Path, use)
	}
	content, err := p.Bytes()
	if err != nil {
		return err
	}
	return media.WithContent(content, use)
}

// Decode returns the upright picture to keep, outside the budget. Work on many photos at once needs WithPicture.
func (p Photo) Decode() (image.Image, error) {
	content, err := p.Bytes()
	if err != nil {
		return nil, err
	}
	return media.Decode(content)
}

// Shot is one view of one photo.
type Shot struct {
	Photo *Photo
	View  align.View
}

// Misaligned shows a photo under landmark noise. The same photo and seed always get the same error.
func Misaligned(photo *Photo, crop config.Input, noise float64, seed uint64) Shot {
	return Shot{Photo: photo, View: align.View{Misalignment: align.Misalign(seeded.Random(seed, photo.Name, int(photo.record.offset)), crop, noise)}}
}

// Set is photos that give one vector: the frames of a video in order, some photos of one person, or one photo.
type Set struct {
	Name   string
	Photos []Photo
}

// IsOneFile tells a file that was named from a folder, which may also hold just one.
func (s Set) IsOneFile() bool { return s.Photos[0].Path == s.Name }

// Singly makes a set of each photo.
func Singly(photos []Photo) []Set {
	sets := make([]Set, len(photos))
	for i, photo := range photos {
		sets[i] = Set{photo.String(), photos[i : i+1]}
	}
	return sets
}

// PhotosOf lists the photos of all the sets.
func PhotosOf(sets []Set) (photos []Photo) {
	for _, set := range sets {
		photos = append(photos, set.Photos...)
	}
	return photos
}
