package data

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/parallel"
	"github.com/gridface/gridface/internal/textfile"
)

// Reading insightface's train.rec and train.idx, which are MXNet's RecordIO.

// pack stays open for as long as any of its photos is in use.
type pack struct {
	file *os.File
	size int64
}

type record struct {
	pack   *pack
	offset int64
}

// read returns a record's content, or about its first most bytes.
func (r record) read(most int) (content []byte, err error) {
	const magic, whole, last = 0xced7230a, 0, 3
	for at := r.offset; ; {
		var head [8]byte
		if _, err := r.pack.file.ReadAt(head[:], at); err != nil {
			return nil, fmt.Errorf("the pack is truncated at byte %d", at)
		}
		word := binary.LittleEndian.Uint32(head[4:])
		length, part := int64(word&(1<<29-1)), word>>29
		if binary.LittleEndian.Uint32(head[:]) != magic || at+8+length > r.pack.size {
			return nil, fmt.Errorf("the pack is damaged or truncated at byte %d, or its index is another pack's", at)
		}
		chunk := make([]byte, min(length, int64(most)))
		if _, err := r.pack.file.ReadAt(chunk, at+8); err != nil {
			return nil, err
		}
		if content = append(content, chunk...); part == whole || part == last || len(content) >= most {
			return content, nil
		}
		content = append(content, head[:4]...) // the writer split the data where it held the magic number, and dropped that
		at += 8 + (length+3)/4*4
	}
}

const recordHeader = 24

// label returns the record's label, or the first of its list of them.
func (r record) label() (first int, isList bool, err error) {
	content, err := r.read(recordHeader + 4)
	if err != nil || len(content) < recordHeader {
		return 0, false, cmp.Or(err, fmt.Errorf("the record at byte %d is too short", r.offset))
	}
	content = append(content, make([]byte, 4)...)
	label := func(at int) int { return int(math.Float32frombits(binary.LittleEndian.Uint32(content[at:]))) }
	if binary.LittleEndian.Uint32(content) == 0 {
		return label(4), false, nil
	}
	return label(recordHeader), true, nil
}

func (r record) image() ([]byte, error) {
	content, err := r.read(media.MaxImageBytes)
	if err != nil || len(content) < recordHeader {
		return nil, cmp.Or(err, errors.New("the record is too short"))
	}
	return content[min(recordHeader+4*int(binary.LittleEndian.Uint32(content)), len(content)):], nil
}

func findPack(root string) (path string, found bool) {
	if path = root; !strings.EqualFold(filepath.Ext(root), ".rec") {
		path = filepath.Join(root, "train.rec")
	}
	info, err := os.Stat(path)
	return path, err == nil && !info.IsDir()
}

// indexed is a line of train.idx.
type indexed struct{ key, offset int64 }

func readIndex(path string) (index []indexed, err error) {
	err = textfile.Rows(path, func(row textfile.Row) error {
		key, keyErr := row.Int(0)
		offset, err := row.Int(1)
		index = append(index, indexed{int64(key), int64(offset)})
		return cmp.Or(keyErr, err)
	})
	if err == nil && len(index) == 0 {
		err = errors.New(path + " is empty")
	}
	slices.SortFunc(index, func(a, b indexed) int { return cmp.Compare(a.key, b.key) })
	return index, err
}

// packedPeople reads the index and the labels, and none of the images. People are named by their labels.
func packedPeople(path, list string) (people People, err error) {
	index, err := readIndex(strings.TrimSuffix(path, filepath.Ext(path)) + ".idx")
	if err != nil {
		return nil, err
	}
	p := &pack{}
	if p.file, err = os.Open(path); err != nil {
		return nil, err
	}
	if p.size, err = p.file.Seek(0, io.SeekEnd); err == nil {
		people, err = p.people(path, index)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), p.file.Close())
	}
	if list == "" {
		return people, nil
	}
	names, err := ListedPeople(list, path, people.Names())
	slices.Sort(names)
	return people.Filter(func(p Person) bool { _, found := slices.BinarySearch(names, p.Name); return found }), err
}

func (p *pack) people(path string, index []indexed) (people People, err error) {
	// Record 0 may be a header without an image, whose first label is the key after the last image.
	first := record{p, index[0].offset}
	end, isList, err := first.label()
	if err != nil {
		return nil, err
	}
	if image, _ := first.image(); isList && index[0].key == 0 && len(image) == 0 {
		index = slices.DeleteFunc(index[1:], func(line indexed) bool { return line.key >= int64(end) })
	}
	const run = 1 << 10
	labels := make([]int, len(index))
	err = parallel.For((len(index)+run-1)/run, func(part int) (err error) {
		for i := part * run; i < min((part+1)*run, len(index)) && err == nil; i++ {
			labels[i], _, err = record{p, index[i].offset}.label()
		}
		return err
	})
	counts := map[int]int{}
	for _, label := range labels {
		counts[label]++
	}
	places, names := make(map[int]int, len(counts)), []string{}
	for i, label := range labels {
		place, known := places[label]
		if !known {
			place, people = len(people), append(people, Person{strconv.Itoa(label), make([]Photo, 0, counts[label])})
			places[label], names = place, append(names, people[place].Name+"/record")
		}
		people[place].Photos = append(people[place].Photos, Photo{Path: path, Name: names[place], record: record{p, index[i].offset}})
	}
	return people, err
}
