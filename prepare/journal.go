package prepare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/gridface/gridface/data"
)

const journalName = ".prepared.jsonl"

// entry is what became of one file.
type entry struct {
	Name, Stamp string
	Crops       []written
	Skipped     string
}

type written struct {
	Name      string
	Landmarks [][2]float64 // in the crop
}

func (w written) photo(folder string) data.Photo {
	var landmarks data.Landmarks
	for i := range min(len(w.Landmarks), len(landmarks)) {
		landmarks[i] = complex(w.Landmarks[i][0], w.Landmarks[i][1])
	}
	return data.Photo{Path: filepath.Join(folder, w.Name), Name: w.Name, Landmarks: &landmarks}
}

// stamp changes with the file and with the landmarks given for it.
func stamp(source data.Photo) string {
	info, err := os.Stat(source.Path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), source.Landmarks)
}

// isCurrent is false for a file that was skipped, so that other settings get their chance.
func (e entry) isCurrent(source data.Photo, folder string) bool {
	return len(e.Crops) > 0 && e.Stamp == stamp(source) && !slices.ContainsFunc(e.Crops, func(w written) bool {
		_, err := os.Stat(filepath.Join(folder, w.Name))
		return err != nil
	})
}

// journal records each file as it is done, so that a job can continue.
type journal struct {
	done map[string]entry
	lock *flock.Flock
	file *os.File
}

func openJournal(folder string, force bool) (*journal, error) {
	path := filepath.Join(folder, journalName)
	content, missing := os.ReadFile(path)
	if files, _ := os.ReadDir(folder); missing != nil && len(files) > 0 && !force {
		return nil, fmt.Errorf("%s is not empty, and was not made by prepare: choose another --out, or write into it with --force", folder)
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	j := &journal{done: map[string]entry{}, lock: flock.New(path), file: file}
	if locked, err := j.lock.TryLock(); !locked || err != nil {
		j.close()
		return nil, fmt.Errorf("another prepare is using %s", folder)
	}
	for line := range bytes.Lines(content) {
		var e entry
		// A line that a kill cut short is done again.
		if json.Unmarshal(line, &e) == nil && !slices.ContainsFunc(e.Crops, func(w written) bool { return !filepath.IsLocal(w.Name) }) {
			if force {
				e.Stamp = ""
			}
			j.done[e.Name] = e
		}
	}
	return j, nil
}

// add starts with a line break, which ends whatever a kill left unfinished. One write to the file is atomic.
func (j *journal) add(e entry) error {
	line, err := json.Marshal(e)
	if err == nil {
		_, err = j.file.Write(append([]byte("\n"), line...))
	}
	return err
}

func (j *journal) close() {
	j.file.Close()
	_ = j.lock.Unlock() // it ends with the process anyway
}
