package protocol

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/textfile"
)

// readYTF reads splits.txt, or the errata file, whose sixth field corrects the fifth.
func readYTF(b *builder) error {
	path, err := b.protocolFile("splits_corrected.txt", "splits.txt")
	if err != nil {
		return err
	}
	rows, err := table(path)
	if err != nil {
		return err
	}
	root := firstThere(b.Data, "frame_images_DB", "aligned_images_DB")
	pairs := make([]eval.Pair, len(rows))
	for i, row := range rows {
		fold, err := row.Int(0)
		if count := len(row.Fields); err != nil || fold < 1 || fold > 255 || count < 5 || count != len(rows[0].Fields) {
			return row.Errorf("expected \"fold, pair, Name/video, Name/video, same\", with as many fields as the first row")
		}
		pairs[i].Fold = uint8(fold)
		if pairs[i].Same, err = isSame(row, min(len(row.Fields)-1, 5)); err != nil {
			return err
		}
		for side, item := range []*int32{&pairs[i].A, &pairs[i].B} {
			if *item, err = b.ytfVideo(row, root, row.Fields[2+side]); err != nil {
				return err
			}
		}
	}
	b.Pooling = eval.ByPairs
	b.Parts = []eval.Part{{Pairs: pairs}}
	return nil
}

func (b *builder) ytfVideo(row textfile.Row, root, name string) (int32, error) {
	if item, known := b.itemAt[name]; known {
		return int32(item), nil
	}
	found, err := data.FindInputs([]string{filepath.Join(root, name)}, true, nil)
	if err != nil {
		return 0, row.Errorf("%w", err)
	}
	person := filepath.Dir(name)
	frames := found[0].Photos
	boxes, err := ytfBoxes(filepath.Join(root, person+".labeled_faces.txt"))
	if err != nil {
		return 0, err
	}
	for i := range frames {
		frames[i].Name = filepath.Join(name, frames[i].Name)
		frames[i].Rough = boxes[frames[i].Name]
	}
	return int32(b.set(name, person, frames...)), nil
}

// ytfBoxes reads where the faces are. Copies that are already cropped have no such file.
func ytfBoxes(path string) (map[string]*align.Landmarks, error) {
	boxes := map[string]*align.Landmarks{}
	err := textfile.Rows(path, func(row textfile.Row) error {
		box, err := numbers(row, 2, 3, 4, 5)
		if err != nil {
			return err
		}
		boxes[strings.ReplaceAll(row.Fields[0], `\`, "/")] = align.InBox(box[0], box[1], box[2], box[3])
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return boxes, err
}
