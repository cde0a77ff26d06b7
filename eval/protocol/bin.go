package protocol

import (
	"errors"
	"fmt"
	"hash/maphash"
	"os"

	"github.com/nlpodyssey/gopickle/types"
	"golang.org/x/text/encoding/charmap"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/unpickle"
)

// readBin reads an insightface pack: a pickle of 2N encoded images and N flags, in ten consecutive folds.
func readBin(b *builder) error {
	content, err := os.ReadFile(b.Data)
	if err != nil {
		return err
	}
	if err := b.addPack(content); err != nil {
		return fmt.Errorf("%s: %w", b.Data, err)
	}
	return nil
}

func (b *builder) addPack(content []byte) error {
	if len(content) == 0 || content[0] != 0x80 {
		return errors.New("it is not an insightface .bin pack, which is a pickle")
	}
	root, err := unpickle.Load(content)
	if err != nil {
		return err
	}
	halves := append(unpickle.Items(root.Value), nil, nil)
	images := unpickle.Items(halves[0])
	flags := unpickle.Items(halves[1])
	for _, flag := range pickledBytes(halves[1]) { // a NumPy array of booleans
		flags = append(flags, flag != 0)
	}
	if len(flags) == 0 || len(images) != 2*len(flags) {
		return fmt.Errorf("it holds %d images and %d flags, not two images for each flag", len(images), len(flags))
	}
	seed := maphash.MakeSeed()
	items := make([]int32, len(images))
	for i, image := range images {
		name := fmt.Sprintf("%s, image %d", b.Data, i+1)
		encoded := pickledBytes(image)
		if encoded == nil {
			return fmt.Errorf("image %d is not bytes", i+1)
		}
		// Packs repeat an image for every pair that it is in.
		key := fmt.Sprint(len(encoded), maphash.Bytes(seed, encoded))
		item, _ := b.item(key, key)
		photo := b.photo(key, data.Photo{Path: name, Name: fmt.Sprint(i), Content: encoded})
		b.Items[item].Name = b.Photos[photo].Path
		b.Items[item].Photos = []int{photo}
		items[i] = int32(item)
	}
	pairs := make([]eval.Pair, len(flags))
	for i, flag := range flags {
		if flag != true && flag != false && flag != 0 && flag != 1 {
			return fmt.Errorf("flag %d is not true or false", i+1)
		}
		pairs[i] = eval.Pair{A: items[2*i], B: items[2*i+1], Fold: uint8(1 + i*10/len(flags)), Same: flag == true || flag == 1}
	}
	b.Parts = []eval.Part{{Pairs: pairs}}
	return nil
}

// pickledBytes undoes each way in which Python 2, Python 3 and NumPy pickle bytes. Anything else gives nil.
func pickledBytes(value any) []byte {
	const deepest = 4
	for range deepest {
		switch v := value.(type) {
		case []byte:
			return v
		case string:
			return []byte(v)
		case *types.ByteArray:
			return *v
		case *unpickle.Object:
			state := unpickle.Items(v.State)
			switch {
			case len(state) == 5: // numpy's _reconstruct
				value = state[4]
			case len(v.Args) == 0:
				return nil
			case v.Class == "_codecs.encode":
				text, _ := v.Args[0].(string)
				value, _ = charmap.ISO8859_1.NewEncoder().String(text) // a failure leaves no image, which is reported
			default:
				value = v.Args[0]
			}
		}
	}
	return nil
}
