// Package published lets a name, a path on the Hugging Face hub or a URL stand for a model file.
package published

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/download"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/model/convert"
)

// Model is a network at its publisher's, with what is needed to use it.
type Model struct {
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Licence     string           `json:"licence"`
	LFW         float64          `json:"lfw_accuracy"` // as `eval` measures it from the raw photos
	URL         string           `json:"url"`          // of one revision
	SHA256      string           `json:"sha256"`
	Bytes       int64            `json:"bytes"`
	Mean        config.Levels    `json:"mean"`
	Std         config.Levels    `json:"std"`
	Threshold   *model.Threshold `json:"threshold"`
}

//go:embed models.json
var catalogue []byte

// Models lists those that have a name.
func Models() (models []Model) {
	if err := json.Unmarshal(catalogue, &models); err != nil {
		panic(err) // it is embedded, and tested
	}
	return models
}

// IsRemote reports whether Locate would look in the cache. A file or folder that exists always stands for itself.
func IsRemote(name string) bool {
	if _, err := os.Lstat(name); err == nil {
		return false
	}
	_, isNamed := named(name)
	return isNamed || isAddress(name)
}

func named(name string) (Model, bool) {
	for _, m := range Models() {
		if strings.EqualFold(m.Name, name) {
			return m, true
		}
	}
	return Model{}, false
}

// Locate gives the path of what a name stands for, after downloading it if need be.
func Locate(ctx context.Context, name string) (string, error) {
	if !IsRemote(name) {
		return name, nil
	}
	if m, isNamed := named(name); isNamed {
		return m.locate(ctx)
	}
	return locateAddress(ctx, name)
}

// Read is model.Read for whatever Locate takes.
func Read(ctx context.Context, name string) (*model.File, error) {
	path, err := Locate(ctx, name)
	if err != nil {
		return nil, err
	}
	return model.Read(path)
}

// Open is model.Open for whatever Locate takes.
func Open(ctx context.Context, name string, runtime model.Runtime) (*model.Model, error) {
	file, err := Read(ctx, name)
	if err != nil {
		return nil, err
	}
	return file.Build(runtime)
}

// Import is convert.Import for whatever Locate takes. A download that is already a gridface model is read as it is.
func Import(ctx context.Context, name string, given convert.Preprocessing) (*model.File, error) {
	path, err := Locate(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := convert.Import(path, given)
	if !errors.Is(err, convert.ErrOwnModel) || path == name {
		return file, err
	}
	if given != (convert.Preprocessing{}) {
		return nil, fmt.Errorf("%s comes with its own size and preprocessing: leave those flags out", name)
	}
	return model.Read(path)
}

func cachePath(parts ...string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("downloads have no place: %w", err)
	}
	return filepath.Join(append([]string{cache, "gridface", "models"}, parts...)...), nil
}

// locate converts the publisher's file, which may also have been put into the cache by hand.
func (m Model) locate(ctx context.Context) (string, error) {
	original, err := cachePath(m.Name + ".onnx")
	if err != nil {
		return "", err
	}
	converted := filepath.Join(filepath.Dir(original), fmt.Sprintf("%s-%s.safetensors", m.Name, digest(m)))
	if _, err := os.Stat(converted); err == nil {
		return converted, nil
	}
	remote := download.File{URL: m.URL, SHA256: m.SHA256, MostBytes: m.Bytes}
	if _, err := remote.ReadCopy(original); err != nil {
		logrus.Infof("downloading %s (%.0f MB, %s) from %s", m.Name, float64(m.Bytes)/1e6, m.Licence, m.URL)
		if err := remote.To(ctx, original); err != nil {
			return "", fmt.Errorf("%s could not be downloaded (%w).\nFetch %s and put it at %s", m.Name, err, m.URL, original)
		}
	}
	file, err := convert.Import(original, convert.Preprocessing{Mean: &m.Mean, Std: &m.Std})
	if err != nil {
		return "", err
	}
	file.Card.Threshold = m.Threshold
	return converted, file.Write(converted)
}
