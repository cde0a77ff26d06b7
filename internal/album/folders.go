package album

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/parallel"
)

// CheckNewFolder refuses a path that holds anything. Users rename and sort such folders, so nothing replaces them.
func CheckNewFolder(folder string) error {
	if _, err := os.Lstat(folder); err == nil {
		return fmt.Errorf("%s exists: name a new folder", folder)
	}
	return nil
}

// WriteFolders makes a folder of crops for each person, whole or not at all. Files are named by their row of the CSV file.
func (a *Album) WriteFolders(ctx context.Context, loader *load.Loader, folder string) error {
	folder = filepath.Clean(folder)
	if err := os.MkdirAll(filepath.Dir(folder), atomicfile.PrivateFolder); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(folder), ".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }() // it is gone, unless the work failed
	if err := data.MarkCrops(partial); err != nil {
		return err
	}
	err = parallel.For(len(a.Faces), func(i int) error {
		face := a.Faces[i]
		for frame, photo := range face.shown {
			name := fmt.Sprintf("%d.jpg", i+1)
			if face.Times != nil { // a sub-folder is a set
				name = fmt.Sprintf("%d/%d.jpg", i+1, frame+1)
			}
			if err := writeCrop(loader, photo, filepath.Join(partial, nameOf(face.Person), name)); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return os.Rename(partial, folder)
}

func writeCrop(loader *load.Loader, photo data.Photo, path string) error {
	face, err := loader.Load(photo)
	if err != nil {
		return err
	}
	pixels := make([]byte, loader.Crop.Bytes())
	face.Render(align.View{}, pixels)
	return media.WriteJPEG(path, media.ToImage(pixels, loader.Crop.Width, loader.Crop.Height))
}
