package protocol

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/align"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/textfile"
)

// subject_session_recording_camera_illumination
var multiPIEName = regexp.MustCompile(`^(\d{3})_\d\d_(\d\d)_(\d{3})_(\d\d)\D`)

// The two overhead cameras are left out.
var multiPIEYaw = map[string]int{
	"110": 90, "120": 75, "090": 60, "080": 45, "130": 30, "140": 15, "051": 0,
	"050": 15, "041": 30, "190": 45, "200": 60, "010": 75, "240": 90,
}

// readMultiPIE tests the last 137 subjects, with neutral expressions. It enrols one frontal, evenly lit photo of each.
func readMultiPIE(b *builder) error {
	const testSubjects, neutralExpression, evenLight = 137, "01", "07"
	found, err := data.FindInputs([]string{b.Data}, true, nil)
	if err != nil {
		return err
	}
	bySubject := map[string][]data.Photo{}
	for _, photo := range found[0].Photos {
		parts := multiPIEName.FindStringSubmatch(filepath.Base(photo.Path))
		if parts == nil {
			return fmt.Errorf("%s is not named subject_session_recording_camera_illumination", photo.Path)
		}
		if _, level := multiPIEYaw[parts[3]]; level && parts[2] == neutralExpression {
			bySubject[parts[1]] = append(bySubject[parts[1]], photo)
		}
	}
	subjects := slices.Sorted(maps.Keys(bySubject))
	var part eval.Part
	for _, subject := range subjects[max(len(subjects)-testSubjects, 0):] {
		enrolled := len(part.Gallery)
		for _, photo := range bySubject[subject] {
			parts := multiPIEName.FindStringSubmatch(filepath.Base(photo.Path))
			yaw := multiPIEYaw[parts[3]]
			b.addPosed(&part, photo, subject, yaw, yaw == 0 && parts[4] == evenLight && len(part.Gallery) == enrolled)
		}
		if len(part.Gallery) == enrolled {
			return fmt.Errorf("%s: subject %s has no photo from camera 051 under illumination %s to enrol", b.Data, subject, evenLight)
		}
	}
	b.Parts = []eval.Part{part}
	return nil
}

func (b *builder) addPosed(part *eval.Part, photo data.Photo, person string, yaw int, enrol bool) {
	item := b.set(photo.Path, person, photo)
	b.Items[item].Yaw = new(max(yaw, -yaw))
	if enrol {
		part.Gallery = append(part.Gallery, item)
	} else {
		part.Probes = append(part.Probes, item)
	}
}

// person, series, index, tilt, pan
var pointingName = regexp.MustCompile(`(?i)^person(?:ne)?\d\d([12])\d\d([+-]\d+)([+-]\d+)\.`)

// readPointing04 enrols each person's frontal photo of the first series, and probes with all of the second.
func readPointing04(b *builder) error {
	people, err := data.FindPeople(b.Data, b.People, nil)
	if err != nil {
		return err
	}
	var part eval.Part
	for _, person := range people.Filter(func(p data.Person) bool { return p.Name != "Front" }) {
		for _, photo := range person.Photos {
			parts := pointingName.FindStringSubmatch(filepath.Base(photo.Path))
			if parts == nil {
				return fmt.Errorf("%s is not named as in Pointing'04, such as person01150+0+60.jpg", photo.Path)
			}
			tilt, _ := strconv.Atoi(parts[2]) // the pattern admits only numbers
			pan, _ := strconv.Atoi(parts[3])
			if enrol := parts[1] == "1" && tilt == 0 && pan == 0; enrol || parts[1] == "2" {
				if photo.Rough, err = pointingBox(strings.TrimSuffix(photo.Path, filepath.Ext(photo.Path)) + ".txt"); err != nil {
					return err
				}
				b.addPosed(&part, photo, person.Name, pan, enrol)
			}
		}
	}
	b.Parts = []eval.Part{part}
	return nil
}

// pointingBox reads the four lines after the name and the word Face: the centre, the width and the height.
func pointingBox(path string) (*align.Landmarks, error) {
	rows, err := table(path)
	if err != nil {
		return nil, err
	}
	var box [4]float64
	if len(rows) < len(box) {
		return nil, textfile.Row{Path: path, Line: rows[len(rows)-1].Line}.Errorf("the box needs four numbers")
	}
	for i := range box {
		box[i], err = rows[i].Number(0)
		if err != nil {
			return nil, err
		}
	}
	return align.InBox(box[0], box[1], box[2], box[3]), nil
}
