package rundir

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math/bits"
	"slices"

	"github.com/gridface/gridface/internal/wire"
)

// firstEvent opens a file of TensorBoard's events.
func firstEvent() []byte { return eventRecord(wire.Message{}.Text(3, "brain.Event:2")) }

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
