package export

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/gridface/gridface/data/detect"
	"github.com/gridface/gridface/model"
	"github.com/gridface/gridface/tensor"
)

// photoForward gives each face's vector, and its box and score. It is followed by the detector's methods.
const photoForward = `  def forward(self, photo: Tensor) -> Tuple[Tensor, Tensor]:
    if photo.dim() != 3 or photo.size(2) != 3 or photo.dtype != 0:
      ops.prim.RaiseException("the photo must be RGB bytes, of shape [height, width, 3]", "builtins.ValueError")
    picture = photo.permute([2, 0, 1]).to(6)
    found = self.find(picture)
    boxes = torch.cat([torch.view_as_real(found[:, :2]).flatten(1), self.score(found).unsqueeze(1)], 1).to(6).to(photo.device)
    if found.size(0) == 0:
      return picture.new_zeros([0, %[4]d]), boxes
    template = torch.view_as_complex(torch.tensor(%[1]s, dtype=7))
    faces = torch.stack([self.crop(picture, found[i, 3:], template, %[2]d, %[3]d) for i in range(found.size(0))])
    return self.recogniser.forward(faces), boxes
`

// WholePhotos is a TorchScript export that also finds and aligns the faces. The model is on the CPU in float32.
func WholePhotos(m *model.Model, detector *detect.Detector) (*Result, error) {
	result, err := Model(m, Options{})
	if err != nil {
		return nil, err
	}
	result.Metadata.Layout, result.Metadata.Pixels = "HWC", "RGB, uint8, a whole photo"
	metadata, err := json.Marshal(result.Metadata)
	if err != nil {
		return nil, err
	}
	var points []string
	for _, point := range result.Metadata.Template {
		points = append(points, fmt.Sprintf("[%f, %f]", point[0], point[1]))
	}
	forward := fmt.Sprintf(photoForward, "["+strings.Join(points, ", ")+"]", m.Input.Width, m.Input.Height, m.Size())

	err = m.Run(tensor.Inference, func(s *tensor.Scope) {
		recogniser := tensor.LoadScript(s, result.Bytes)
		defer recogniser.Close()
		network, methods := detector.Script(s)
		defer network.Close()
		parts := map[string]*tensor.Script{"detector": network, "recogniser": recogniser}
		holder := tensor.Trace(s, s.Zeros(1), nil, parts, func(s *tensor.Scope, x tensor.Tensor) tensor.Tensor { return x.Plus(s, 0) })
		defer holder.Close()
		result.Bytes, err = withMethods(holder.Archive(s, MetadataName, string(metadata)), forward+methods)
		if err != nil {
			tensor.Fail("%w", err)
		}
		tensor.LoadScript(s, result.Bytes).Close() // which compiles the methods
	})
	return result, err
}

// holdersMethods finds the methods of the class that has the attribute detector, in an archive's source.
var holdersMethods = regexp.MustCompile(`(?m)^  detector : .*\n(?:  \w+ : .*\n)*((?:  .*\n)+)`)

// withMethods gives the module that holds the parts other methods, as a trace cannot hold loops or choices.
func withMethods(archive []byte, methods string) ([]byte, error) {
	source, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	var changed bytes.Buffer
	writer := zip.NewWriter(&changed)
	isReplaced := false
	for _, entry := range source.File {
		if strings.HasSuffix(entry.Name, ".debug_pkl") { // places in the source as it was
			continue
		}
		content, err := fs.ReadFile(source, entry.Name)
		if err != nil {
			return nil, err
		}
		if at := holdersMethods.FindSubmatchIndex(content); at != nil && strings.HasSuffix(entry.Name, ".py") {
			content = slices.Concat(content[:at[2]], []byte(methods), content[at[3]:])
			isReplaced = true
		}
		file, err := writer.CreateHeader(&zip.FileHeader{Name: entry.Name, Method: zip.Store})
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(content); err != nil {
			return nil, err
		}
	}
	if !isReplaced {
		return nil, errors.New("this LibTorch writes TorchScript in a form that is not known")
	}
	err = writer.Close()
	return changed.Bytes(), err
}
