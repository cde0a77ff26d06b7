package rundir

import (
	"errors"
	"os"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/atomicfile"
)

// WriteLandmarks keeps the landmarks that were detected.
func (d *Dir) WriteLandmarks(photos []data.Photo) error {
	if !d.Writes() || len(photos) == 0 {
		return nil
	}
	return data.WriteLandmarks(d.join(landmarksName), photos)
}

// RecallLandmarks spares a continued run the detection, and gives it the very landmarks that it began with.
func (d *Dir) RecallLandmarks(people data.People) error {
	for _, path := range d.matching(landmarksName) {
		table, err := data.ReadLandmarks(path)
		if err != nil {
			return err
		}
		for _, person := range people {
			table.Attach(person.Photos)
		}
	}
	return nil
}

// WriteValidation names the held-out people, in the form that --people reads.
func (d *Dir) WriteValidation(names []string) error {
	if !d.Writes() || len(names) == 0 {
		return nil
	}
	return data.WritePeople(d.join(ValidationName), names)
}

// WriteSkipped lists the files that were left out, with their causes.
func (d *Dir) WriteSkipped(failures []error) error {
	if !d.Writes() || len(failures) == 0 {
		return nil
	}
	return atomicfile.WriteBytes(d.join(SkippedName), []byte(errors.Join(failures...).Error()+"\n"))
}

// Skipped maps each path that WriteSkipped has listed to its cause.
func (d *Dir) Skipped() map[string]string {
	causes := map[string]string{}
	content, _ := os.ReadFile(d.join(SkippedName)) // most runs have none
	for line := range strings.Lines(string(content)) {
		path, cause, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		causes[path] = cause
	}
	return causes
}
