package data

import (
	"os"
	"path/filepath"

	"github.com/gridface/gridface/internal/atomicfile"
)

// CropsMarker is the hidden file by which a folder of our own crops is known.
const CropsMarker = ".gridface-crops"

// SheetName is the picture of many crops that prepare leaves beside the marker. It is not data.
const SheetName = "sheet.jpg"

func isBesideMarker(path string) bool {
	_, err := os.Lstat(filepath.Join(filepath.Dir(path), CropsMarker))
	return err == nil
}

// preparedJournal is all that marks a folder from the first releases of prepare.
const preparedJournal = ".prepared.jsonl"

// MarkCrops declares that the crop-sized images in and below a folder are aligned faces.
func MarkCrops(folder string) error {
	const text = "gridface takes the crop-sized images in and below this folder as aligned faces.\n"
	return atomicfile.WriteBytes(filepath.Join(folder, CropsMarker), []byte(text))
}

// IsMarked reports whether a folder, or one above it, has a marker.
func IsMarked(folder string) bool {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return false
	}
	for {
		for _, name := range []string{CropsMarker, preparedJournal} {
			if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
				return true
			}
		}
		parent := filepath.Dir(folder)
		if parent == folder {
			return false
		}
		folder = parent
	}
}
