package prepare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/filename"
)

const journalName = ".prepared.jsonl"

// entry is what became of one file. One with neither crops nor a cause says that the file is gone.
type entry struct {
	Name    filename.Name
	Origin  filename.Name // see source; the first releases did not record it
	Stamp   string
	Crops   []written
	Skipped string
}

type written struct {
	Name      filename.Name
	Landmarks [][2]float64 // in the crop
}

func (w written) path(folder string) string { return filepath.Join(folder, string(w.Name)) }

func (w written) photo(folder string) data.Photo {
	var landmarks align.Landmarks
	for i := range min(len(w.Landmarks), len(landmarks)) {
		landmarks[i] = complex(w.Landmarks[i][0], w.Landmarks[i][1])
	}
	return data.Photo{Path: w.path(folder), Name: string(w.Name), Landmarks: &landmarks}
}

func (w written) isMissing(folder string) bool {
	_, err := os.Stat(w.path(folder))
	return err != nil
}

// stamp changes with the file and with the landmarks given for it.
func stamp(photo data.Photo) string {
	info, err := os.Stat(photo.Path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), photo.Landmarks)
}

// ofFileAlone is the part of a stamp that moves with its file: the size and the time.
func ofFileAlone(stamp string) string {
	words := strings.Fields(stamp)
	return strings.Join(words[:min(len(words), 2)], " ")
}

// isCurrent is false for a file that was skipped, so that other settings get their chance.
func (e entry) isCurrent(s source, folder string) bool {
	return len(e.Crops) > 0 && e.Stamp == s.stamp && !slices.ContainsFunc(e.Crops, func(w written) bool { return w.isMissing(folder) })
}

// journal records each file as it is done, so that a job can continue. It locks its folder until close.
type journal struct {
	mutex sync.Mutex
	done  map[string]entry
	lock  *flock.Flock
	file  *os.File
}

func openJournal(folder string, force bool) (*journal, error) {
	path := filepath.Join(folder, journalName)
	_, missing := os.Stat(path)
	files, _ := os.ReadDir(folder) // making the folder reports what is wrong with it
	isForeign := missing != nil && len(files) > 0
	if isForeign && !force {
		return nil, fmt.Errorf("%s is not empty, and was not made by prepare: choose another --out, or write into it with --force", folder)
	}
	if err := os.MkdirAll(folder, atomicfile.PrivateFolder); err != nil {
		return nil, err
	}
	if len(files) == 0 {
		_ = os.Chmod(folder, atomicfile.PrivateFolder) // it will list people's names; it may be another user's, or have no modes
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, atomicfile.PrivateFile)
	if err != nil {
		return nil, err
	}
	j := &journal{done: map[string]entry{}, lock: flock.New(path), file: file}
	if locked, err := j.lock.TryLock(); !locked || err != nil {
		j.close()
		return nil, fmt.Errorf("another prepare is using %s", folder)
	}
	content, err := io.ReadAll(file)
	if err != nil {
		j.close()
		return nil, err
	}
	for line := range bytes.Lines(content) {
		var e entry
		// A line that a kill cut short is done again.
		if json.Unmarshal(line, &e) == nil && !slices.ContainsFunc(e.Crops, func(w written) bool { return !filepath.IsLocal(string(w.Name)) }) {
			j.note(e)
		}
	}
	return j, nil
}

func (j *journal) note(e entry) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if len(e.Crops) == 0 && e.Skipped == "" {
		delete(j.done, string(e.Name))
	} else {
		j.done[string(e.Name)] = e
	}
}

// add starts with a line break, which ends whatever a kill left unfinished. One write to the file is atomic.
func (j *journal) add(e entry) error {
	j.note(e)
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	_, err = j.file.Write(append([]byte("\n"), line...))
	return err
}

func (j *journal) close() {
	j.file.Close()
	_ = j.lock.Unlock() // it ends with the process anyway
}
