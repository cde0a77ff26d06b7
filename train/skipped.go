package train

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/internal/fault"
)

// skipList is what a run leaves out. A pack is not read before the run, so its broken records turn up on the way.
type skipList struct {
	files   []error
	records map[string]error // by message; during a stage only its feed uses these two
	shown   int
}

func (l *skipList) addRecord(failure error) {
	if _, known := l.records[failure.Error()]; !known {
		logrus.Warn("skipped ", failure)
		l.records[failure.Error()] = failure
	}
}

// addBrokenRecords takes the failures of a batch's shots. It fails for one that is no record, or for too many.
func (l *skipList) addBrokenRecords(shots []data.Shot, failures []error, maxShare float64) error {
	const fewestToJudge = 1000
	for i, failure := range failures {
		if failure == nil {
			continue
		}
		if !shots[i].Photo.IsPacked() {
			return fmt.Errorf("a photo changed during the run: %w", failure)
		}
		l.addRecord(failure)
	}
	l.shown += len(shots)
	if len(l.records) == 0 {
		return nil
	}
	return fault.CheckUnreadable(slices.Collect(maps.Values(l.records)), max(l.shown, fewestToJudge), maxShare)
}

// all lists the files, and the records that this process has met.
func (l *skipList) all() []error {
	all := slices.Clone(l.files)
	for _, message := range slices.Sorted(maps.Keys(l.records)) {
		all = append(all, l.records[message])
	}
	return all
}
