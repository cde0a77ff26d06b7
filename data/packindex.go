package data

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/gofrs/flock"
	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/internal/atomicfile"
)

// packIndex says where each person's records are, in one row of numbers, so that a file can be mapped as it is:
// the number of people, a label and a count for each, and then the offsets of one person after another.
type packIndex []int64

// newPackIndex keeps the people, and each one's records, in the order of the pack.
func newPackIndex(lines []indexed, labels []int) packIndex {
	places := map[int]int{}
	index := packIndex{0}
	for _, label := range labels {
		if _, known := places[label]; !known {
			places[label] = len(places)
			index = append(index, int64(label), 0)
		}
		index[2+2*places[label]]++
	}
	index[0] = int64(len(places))
	next := make([]int64, len(places))
	end := int64(len(index))
	for place := range next {
		next[place] = end
		end += index[2+2*place]
	}
	index = append(index, make([]int64, len(lines))...)
	for i, label := range labels {
		place := places[label]
		index[next[place]] = lines[i].offset
		next[place]++
	}
	return index
}

// people are named by their labels. They are nil if the numbers do not add up.
func (index packIndex) people(p *pack) People {
	if len(index) == 0 || index[0] < 1 || index[0] > int64(len(index)-1)/2 {
		return nil
	}
	people := make(People, index[0])
	offsets := index[1+2*len(people):]
	for i := range people {
		label, count := index[1+2*i], index[2+2*i]
		if count < 1 || count > int64(len(offsets)) {
			return nil
		}
		people[i] = Person{Name: strconv.FormatInt(label, 10), pack: p, offsets: offsets[:count]}
		offsets = offsets[count:]
	}
	if len(offsets) > 0 {
		return nil
	}
	return people
}

// indexCache is a pack's index in the user's cache. Every process maps the same file, so a machine holds it once.
type indexCache struct {
	path  string
	stamp []int64 // opens the file, and changes with its format and with the pack
}

func newIndexCache(packPath, linesPath string) (cache indexCache, err error) {
	const formatVersion = 1
	cache.stamp = []int64{formatVersion}
	for _, path := range []string{packPath, linesPath} {
		info, err := os.Stat(path)
		if err != nil {
			return cache, err
		}
		cache.stamp = append(cache.stamp, info.Size(), info.ModTime().UnixNano())
	}
	absolute, err := filepath.Abs(packPath)
	if err != nil {
		return cache, err
	}
	folder, err := os.UserCacheDir()
	if err != nil {
		return cache, err
	}
	cache.path = filepath.Join(folder, "gridface", "packs", fmt.Sprintf("%x", sha256.Sum256([]byte(absolute))))
	return cache, os.MkdirAll(filepath.Dir(cache.path), atomicfile.PrivateFolder)
}

// read maps the index for the life of the process. It is nil if there is none of the pack as it now is.
func (c indexCache) read() packIndex {
	file, err := os.Open(c.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	stamp := make([]int64, len(c.stamp))
	if binary.Read(file, binary.NativeEndian, stamp) != nil || !slices.Equal(stamp, c.stamp) {
		return nil
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	mapped, err := syscall.Mmap(int(file.Fd()), 0, int(size), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil
	}
	return unsafe.Slice((*int64)(unsafe.Pointer(&mapped[0])), size/8)[len(stamp):]
}

func (c indexCache) write(index packIndex) error {
	return atomicfile.Write(c.path, func(w io.Writer) error {
		return errors.Join(binary.Write(w, binary.NativeEndian, c.stamp), binary.Write(w, binary.NativeEndian, []int64(index)))
	})
}

// people reads the labels of a large pack only once.
func (p *pack) people(linesPath string) (People, error) {
	const largeLinesBytes = 1 << 20 // about 60,000 records
	if info, err := os.Stat(linesPath); err != nil || info.Size() < largeLinesBytes {
		return p.uncachedPeople(linesPath)
	}
	cache, err := newIndexCache(p.file.Name(), linesPath)
	lock := flock.New(cache.path + ".lock") // one of a machine's processes reads the labels, and the others wait
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		logrus.Warnf("the index of %s cannot be kept, so every start reads all its labels: %v", p.file.Name(), err)
		return p.uncachedPeople(linesPath)
	}
	defer func() { _ = lock.Close() }() // the end of the process releases it too

	if people := cache.read().people(p); people != nil {
		return people, nil
	}
	index, err := p.readIndex(linesPath)
	if err != nil {
		return nil, err
	}
	if err := cache.write(index); err != nil {
		logrus.Warnf("the index of %s cannot be kept, so every start reads all its labels: %v", p.file.Name(), err)
	} else if shared := cache.read(); shared != nil {
		index = shared
	}
	return index.people(p), nil
}

func (p *pack) uncachedPeople(linesPath string) (People, error) {
	index, err := p.readIndex(linesPath)
	return index.people(p), err
}
