package rundir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/gridface/gridface/eval"
)

// Metrics is one line of metrics.jsonl. Its figures are means over the steps since the line before.
type Metrics struct {
	Step            int                `json:"step"`
	Stage           string             `json:"stage"`
	Time            time.Time          `json:"time"`
	Loss            float64            `json:"loss"`
	Figures         map[string]float64 `json:"figures"`
	LearningRate    float64            `json:"learning_rate"`
	ImagesPerSecond float64            `json:"images_per_second"`
	Validation      *eval.Score        `json:"validation,omitempty"`
	HeldOutPhotos   *eval.Score        `json:"held_out_photos,omitempty"` // of the training people, where no people are held out
}

// metricsLog writes metrics.jsonl, and the same figures as TensorBoard events.
type metricsLog struct{ text, events *os.File }

func (l *metricsLog) close() error {
	if l == nil {
		return nil
	}
	return errors.Join(l.text.Close(), l.events.Close())
}

// Metrics reads all lines.
func (d *Dir) Metrics() ([]Metrics, error) {
	lines, _, err := d.readMetrics(math.MaxInt64)
	return lines, err
}

// readMetrics gives the whole lines among the first limit bytes, and their size.
func (d *Dir) readMetrics(limit int64) (lines []Metrics, size int64, err error) {
	path := d.join(MetricsName)
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for text := range bytes.Lines(content[:min(int64(len(content)), limit)]) {
		if !bytes.HasSuffix(text, []byte("\n")) {
			break
		}
		var line Metrics
		if err := json.Unmarshal(text, &line); err != nil {
			return nil, 0, fmt.Errorf("%s:%d: %w; remove the file to go on without it", path, len(lines)+1, err)
		}
		lines = append(lines, line)
		size += int64(len(text))
	}
	return lines, size, nil
}

// OpenMetrics readies AddMetrics. It drops the lines after a checkpoint, whose steps will be taken again.
func (d *Dir) OpenMetrics(keepBytes int64) error {
	if !d.Writes() {
		return nil
	}
	kept, size, err := d.readMetrics(keepBytes)
	if err != nil {
		return err
	}
	text, err := os.OpenFile(d.join(MetricsName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	events, err := os.Create(d.join(eventsName))
	if err != nil {
		return errors.Join(err, text.Close())
	}
	d.log = &metricsLog{text, events}
	records := firstEvent()
	for _, line := range kept {
		records = append(records, line.event()...)
	}
	_, err = events.Write(records)
	return errors.Join(err, text.Truncate(size))
}

// AddMetrics appends a line, with the time.
func (d *Dir) AddMetrics(line Metrics) error {
	if !d.Writes() {
		return nil
	}
	line.Time = time.Now().Truncate(time.Millisecond)
	_, err := d.log.events.Write(line.event())
	return errors.Join(err, json.NewEncoder(d.log.text).Encode(line))
}

// SyncMetrics makes the lines durable, and returns their size. Before OpenMetrics there are none.
func (d *Dir) SyncMetrics() (size int64, err error) {
	if d.log == nil {
		return 0, nil
	}
	if err := d.log.text.Sync(); err != nil {
		return 0, err
	}
	return d.log.text.Seek(0, io.SeekEnd)
}
