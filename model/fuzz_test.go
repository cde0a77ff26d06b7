package model

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/testkit"
	"github.com/gridface/gridface/tensor"
)

// FuzzModelHeader keeps the header's length right, so that changes reach the JSON and the card.
func FuzzModelHeader(f *testing.F) {
	card := Card{Architecture: testkit.Must(config.Defaults()).Architecture, Threshold: &Threshold{}, ClassCount: 1}
	for _, arrays := range []map[string]tensor.Array{
		{"backbone.weight": tensor.FloatArray([]float32{1, 2}, 1, 2), "empty": tensor.FloatArray(nil, 0, 3)},
		{StateName: ByteArray([]byte("{}")), peopleName: ByteArray([]byte(`{"format_version":1,"classes":["Ann"]}`))},
	} {
		var content bytes.Buffer
		testkit.OK(f, (&File{Card: card, Arrays: arrays}).encode(&content))
		header := content.Next(int(binary.LittleEndian.Uint64(content.Next(8))))
		f.Add(header, content.Bytes())
		f.Add(bytes.Replace(header, []byte("[0,3]"), []byte("[0,18446744073709551615]"), 1), content.Bytes())
	}
	path := filepath.Join(f.TempDir(), FileName)
	f.Fuzz(func(t *testing.T, header, body []byte) {
		content := slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, body)
		testkit.Write(t, path, string(content))
		testkit.InProportion(t, len(content), func() {
			file, err := Read(path)
			if err != nil {
				testkit.Fails(t, err, path)
				return
			}
			for name, array := range file.Arrays {
				isNegative := slices.ContainsFunc(array.Shape, func(size int) bool { return size < 0 })
				if isNegative || len(array.Bytes) != tensor.Elements(array.Shape)*array.DType.Size() {
					t.Errorf("%s has shape %v and %d bytes", name, array.Shape, len(array.Bytes))
				}
			}
			_, err = file.Build(Runtime{Device: tensor.CPU}) // its weights are missing
			testkit.Fails(t, err, path)
		})
	})
}

func FuzzPeopleFile(f *testing.F) {
	names := []string{"Ann Lee", "Jos\xe9"}
	f.Add(testkit.Must((&File{Card: Card{Classes: names}, TrainedOn: NameSet{}.With(names)}).encodePeople()), 2)
	f.Add([]byte(`{"format_version":2}`), 0)
	f.Add([]byte(`{"nAme_hAshes":"0000"}`), 2) // a part of a hash, which would shift all that are added
	f.Fuzz(func(t *testing.T, content []byte, classCount int) {
		testkit.InProportion(t, len(content), func() {
			file := File{Card: Card{ClassCount: classCount}}
			if file.decodePeople(content) != nil {
				return
			}
			again := File{Card: Card{ClassCount: classCount}}
			testkit.OK(t, again.decodePeople(testkit.Must(file.encodePeople())))
			if !slices.Equal(again.Card.Classes, file.Card.Classes) || !bytes.Equal(again.TrainedOn, file.TrainedOn) {
				t.Errorf("%+v was saved, and %+v read", file, again)
			}
			if file.TrainedOn.With(names).Count(names) != len(names) {
				t.Error("people who were added are not found")
			}
		})
	})
}
