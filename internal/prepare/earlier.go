package prepare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// What becomes of the crops of earlier runs into the same folder.

// clearOutdated removes the crops that no longer stand for a file, and counts them. It changes nothing if it refuses the job.
func (j Job) clearOutdated(found listing, log *journal) (removed int, err error) {
	outdated, err := found.outdated(log.done, j.Force)
	if err != nil {
		return 0, err
	}
	var crops []string
	for _, e := range log.done {
		for _, crop := range e.Crops {
			crops = append(crops, crop.path(j.Out))
		}
	}
	if err := checkUntouched(found.sources, crops); err != nil {
		return 0, err
	}
	for _, e := range outdated {
		if err := j.removeCrops(e.Crops); err != nil {
			return 0, err
		}
		if err := log.add(entry{Name: e.Name}); err != nil {
			return 0, err
		}
		j.removeEmptyFolders(e.Crops)
		removed += len(e.Crops)
	}
	return removed, nil
}

// outdated lists the entries whose file has left one of the input folders, or now goes by another name.
// The crops of other inputs stay. Without force, one whose name a new file would take is an error.
func (found listing) outdated(done map[string]entry, force bool) (entries []entry, err error) {
	byCrop := map[string]source{}
	origins := map[string]bool{}
	stamps := map[string]bool{}
	for _, s := range found.sources {
		byCrop[cropName(s.Name)] = s
		origins[s.origin] = true
		stamps[ofFileAlone(s.stamp)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(done)) {
		e := done[name]
		successor, isTaken := byCrop[cropName(name)]
		if isTaken && successor.Name == name && (len(e.Crops) == 0 || e.isOf(successor)) {
			continue
		}
		origin := string(e.Origin)
		wasInInput := slices.ContainsFunc(found.folders, func(folder string) bool { return isWithin(origin, folder) })
		hasMoved := origins[origin] || e.isOrphan() && stamps[ofFileAlone(e.Stamp)]
		switch {
		case hasMoved || wasInInput && e.isOrphan():
		case !isTaken:
			continue
		case !force && len(e.Crops) > 0:
			return nil, fmt.Errorf("the crop of %s would replace %s, which was made from %s: choose another --out, or replace it with --force",
				successor.Path, e.Crops[0].Name, cmp.Or(origin, "another file"))
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// isOf reports whether an entry of the source's name was made from that file, perhaps before the file was changed or its input was moved.
func (e entry) isOf(s source) bool {
	return string(e.Origin) == s.origin || e.isOrphan() && ofFileAlone(e.Stamp) == ofFileAlone(s.stamp)
}

// isOrphan reports whether the entry's file is no longer where it was, or the entry does not say where that is.
func (e entry) isOrphan() bool {
	_, err := os.Stat(string(e.Origin))
	return errors.Is(err, fs.ErrNotExist)
}

// removeReplaced removes the crops that a file gave before it changed, and gives no longer.
func (j Job) removeReplaced(before, now entry) error {
	return j.removeCrops(slices.DeleteFunc(slices.Clone(before.Crops), func(old written) bool {
		return slices.ContainsFunc(now.Crops, func(crop written) bool { return crop.Name == old.Name })
	}))
}

func (j Job) removeCrops(crops []written) error {
	for _, crop := range crops {
		if err := os.Remove(crop.path(j.Out)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// removeEmptyFolders leaves no name of a person who has no crop.
func (j Job) removeEmptyFolders(crops []written) {
	for _, crop := range crops {
		folder := filepath.Dir(string(crop.Name))
		for folder != "." && syscall.Rmdir(filepath.Join(j.Out, folder)) == nil {
			folder = filepath.Dir(folder)
		}
	}
}
