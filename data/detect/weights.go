package detect

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/atomicfile"
	"github.com/gridface/gridface/internal/onnxpb"
)

const (
	fileName = "face_detection_yunet_2023mar.onnx"
	checksum = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
	mostRead = 1 << 20 // several times its size
)

func verified(source io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(source, mostRead))
	if err != nil {
		return nil, err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(content)); sum != checksum {
		return nil, fmt.Errorf("it is not %s: its SHA-256 is %s, not %s", fileName, sum, checksum)
	}
	return content, nil
}

func readVerified(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return verified(file)
}

// localPath is detector.path, or else the file's place in the user's cache.
func localPath(c config.Detector) (string, error) {
	if c.Path != "" {
		return c.Path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("the face detector has no place (%w): fetch %s, and name it in detector.path", err, c.URL)
	}
	return filepath.Join(cache, "gridface", fileName), nil
}

func isAtHand(c config.Detector) bool {
	path, err := localPath(c)
	if err != nil {
		return false
	}
	_, err = readVerified(path)
	return err == nil
}

// obtain reads the detector's file. Without detector.path, it downloads it once.
func obtain(c config.Detector) ([]byte, error) {
	path, err := localPath(c)
	if err != nil {
		return nil, err
	}
	content, err := readVerified(path)
	if err == nil {
		return content, nil
	}
	if c.Path != "" {
		return nil, fmt.Errorf("detector.path %s: %w", c.Path, err)
	}
	logrus.Infof("downloading the face detector to %s", path)
	content, err = download(c.URL)
	if err != nil {
		return nil, fmt.Errorf("the face detector could not be downloaded (%w).\nFetch %s and put it at %s, or name it in detector.path. "+
			"Face crops need no detector with --aligned, nor photos with --landmarks", err, c.URL, path)
	}
	return content, atomicfile.WriteShareable(path, atomicfile.Bytes(content))
}

func download(url string) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	return verified(response.Body)
}

// initializers returns the raw weights of an ONNX model, by name.
func initializers(content []byte) (map[string][]byte, error) {
	var model onnxpb.ModelProto
	if err := proto.Unmarshal(content, &model); err != nil {
		return nil, fmt.Errorf("%s: %w", fileName, err)
	}
	weights := map[string][]byte{}
	for _, initializer := range model.GetGraph().GetInitializer() {
		weights[initializer.GetName()] = initializer.GetRawData()
	}
	return weights, nil
}
