package train

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gridface/gridface/internal/wire"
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
	Validation      *Score             `json:"validation,omitempty"`
	HeldOutPhotos   *Score             `json:"held_out_photos,omitempty"` // of the training people, where no people are held out
}

// metricsLog writes metrics.jsonl, and the same figures as TensorBoard events.
type metricsLog struct {
	path         string
	text, events *os.File
}

func readMetrics(path string, limit int64) (lines []Metrics, size int64, err error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for text := range bytes.Lines(content[:min(int64(len(content)), limit)]) {
		var line Metrics
		if !bytes.HasSuffix(text, []byte("\n")) {
			break
		} else if err := json.Unmarshal(text, &line); err != nil {
			return nil, 0, fmt.Errorf("%s:%d: %w; remove the file to go on without it", path, len(lines)+1, err)
		}
		lines, size = append(lines, line), size+int64(len(text))
	}
	return lines, size, nil
}

// openMetrics drops the lines after a checkpoint, whose steps will be taken again.
func openMetrics(folder string, keepBytes int64) (*metricsLog, error) {
	log := &metricsLog{path: filepath.Join(folder, MetricsName)}
	kept, size, err := readMetrics(log.path, keepBytes)
	if err != nil {
		return nil, err
	}
	if log.text, err = os.OpenFile(log.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666); err != nil {
		return nil, err
	}
	if log.events, err = os.Create(filepath.Join(folder, eventsName)); err != nil {
		return nil, errors.Join(err, log.text.Close())
	}
	events := eventRecord(wire.Message{}.Text(3, "brain.Event:2"))
	for _, line := range kept {
		events = append(events, line.event()...)
	}
	_, err = log.events.Write(events)
	return log, errors.Join(err, log.text.Truncate(size))
}

func (l *metricsLog) add(line Metrics) error {
	line.Time = time.Now().Truncate(time.Millisecond)
	_, err := l.events.Write(line.event())
	return errors.Join(err, json.NewEncoder(l.text).Encode(line))
}

// sync makes the lines durable, and returns their size. A log that is not open yet has none.
func (l *metricsLog) sync() (size int64, err error) {
	if l == nil {
		return 0, nil
	}
	if err := l.text.Sync(); err != nil {
		return 0, err
	}
	return l.text.Seek(0, io.SeekEnd)
}

func (l *metricsLog) close() error { return errors.Join(l.text.Close(), l.events.Close()) }

// event is the line as a record of TensorBoard's; the numbers are the fields of its Event, Summary and Value.
func (m Metrics) event() []byte {
	scalars := map[string]float64{"loss": m.Loss, "learning_rate": m.LearningRate, "images_per_second": m.ImagesPerSecond}
	maps.Copy(scalars, m.Figures)
	if m.Validation != nil {
		scalars["validation_score"] = m.Validation.Value
	}
	if m.HeldOutPhotos != nil {
		scalars["held_out_photos_score"] = m.HeldOutPhotos.Value
	}
	var summary wire.Message
	for _, name := range slices.Sorted(maps.Keys(scalars)) {
		summary = summary.Bytes(1, wire.Message{}.Text(1, m.Stage+"/"+name).Float(2, scalars[name]))
	}
	return eventRecord(wire.Message{}.Double(1, float64(m.Time.UnixMilli())/1000).Ints(2, int64(m.Step)).Bytes(5, summary))
}

func eventRecord(event []byte) (record []byte) {
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(event))), event} {
		masked := bits.RotateLeft32(crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli)), -15) + 0xa282ead8
		record = binary.LittleEndian.AppendUint32(append(record, part...), masked)
	}
	return record
}
