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
		length := int64(word & (1<<29 - 1))
		part := word >> 29
		if binary.LittleEndian.Uint32(head[:]) != magic || at+8+length > r.pack.size {
			return nil, fmt.Errorf("the pack is damaged or truncated at byte %d, or its index is another pack's", at)
		}
		chunk := make([]byte, min(length, int64(most)))
		if _, err := r.pack.file.ReadAt(chunk, at+8); err != nil {
			return nil, err
		}
		content = append(content, chunk...)
		if part == whole || part == last || len(content) >= most {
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
	if err != nil {
		return 0, false, err
	}
	if len(content) < recordHeader {
		return 0, false, fmt.Errorf("the record at byte %d is too short", r.offset)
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
	if err != nil {
		return nil, err
	}
	if len(content) < recordHeader {
		return nil, errors.New("the record is too short")
	}
	return content[min(recordHeader+4*int(binary.LittleEndian.Uint32(content)), len(content)):], nil
}

func findPack(root string) (path string, found bool) {
	path = root
	if !strings.EqualFold(filepath.Ext(root), ".rec") {
		path = filepath.Join(root, "train.rec")
	}
	info, err := os.Stat(path)
	return path, err == nil && !info.IsDir()
}

// indexed is a line of train.idx.
type indexed struct{ key, offset int64 }

func readLines(path string) (index []indexed, err error) {
	err = textfile.Rows(path, func(row textfile.Row) error {
		key, err := row.Int(0)
		if err != nil {
			return err
		}
		offset, err := row.Int(1)
		if err != nil {
			return err
		}
		index = append(index, indexed{int64(key), int64(offset)})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(index) == 0 {
		return nil, errors.New(path + " is empty")
	}
	slices.SortFunc(index, func(a, b indexed) int { return cmp.Compare(a.key, b.key) })
	return index, nil
}

// packedPeople reads the index and the labels, and none of the images.
func packedPeople(path, list string) (People, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	people, err := (&pack{file, size}).people(strings.TrimSuffix(path, filepath.Ext(path)) + ".idx")
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return people.only(list, path)
}

func (p *pack) readIndex(linesPath string) (packIndex, error) {
	lines, err := readLines(linesPath)
	if err != nil {
		return nil, err
	}
	lines, err = p.imagesOf(lines)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.file.Name(), err)
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s holds no images", p.file.Name())
	}
	labels, err := p.labels(lines)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.file.Name(), err)
	}
	return newPackIndex(lines, labels), nil
}

// imagesOf keeps the lines of images. Record 0 may be a header without one, whose first label is the key after the last image.
func (p *pack) imagesOf(index []indexed) ([]indexed, error) {
	first := record{p, index[0].offset}
	end, isList, err := first.label()
	if err != nil {
		return nil, err
	}
	image, _ := first.image() // a broken one is reported when it is used
	if isList && index[0].key == 0 && len(image) == 0 {
		return slices.DeleteFunc(index[1:], func(line indexed) bool { return line.key >= int64(end) }), nil
	}
	return index, nil
}

func (p *pack) labels(index []indexed) ([]int, error) {
	const run = 1 << 10
	labels := make([]int, len(index))
	err := parallel.For((len(index)+run-1)/run, func(part int) error {
		for i := part * run; i < min((part+1)*run, len(index)); i++ {
			label, _, err := record{p, index[i].offset}.label()
			if err != nil {
				return err
			}
			labels[i] = label
		}
		return nil
	})
	return labels, err
}
