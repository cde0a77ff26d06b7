package detect

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sirupsen/logrus"
	"google.golang.org/protobuf/proto"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/download"
	"github.com/gridface/gridface/internal/onnxpb"
)

const (
	fileName = "face_detection_yunet_2023mar.onnx"
	checksum = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
	mostRead = 1 << 20 // several times its size
)

func remote(c config.Detector) download.File {
	return download.File{URL: c.URL, SHA256: checksum, MostBytes: mostRead}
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
	_, err = remote(c).ReadCopy(path)
	return err == nil
}

// obtain reads the detector's file. Without detector.path, it downloads it once.
func obtain(c config.Detector) ([]byte, error) {
	path, err := localPath(c)
	if err != nil {
		return nil, err
	}
	content, err := remote(c).ReadCopy(path)
	if err == nil {
		return content, nil
	}
	if c.Path != "" {
		return nil, fmt.Errorf("detector.path %s: %w", c.Path, err)
	}
	logrus.Infof("downloading the face detector to %s", path)
	if err := remote(c).To(context.Background(), path); err != nil {
		return nil, fmt.Errorf("the face detector could not be downloaded (%w).\nFetch %s and put it at %s, or name it in detector.path. "+
			"Face crops need no detector with --aligned, nor photos with --landmarks", err, c.URL, path)
	}
	return remote(c).ReadCopy(path)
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
