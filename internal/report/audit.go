package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/eval/audit"
)

var findingSections = map[audit.Kind]Section{
	audit.WrongLabel: {Title: "Wrong labels", Note: "The photo; the person whose name it has; and the likely person, if there is one."},
	audit.SamePerson: {Title: "One person under two names", Note: "A typical photo under each name."},
	audit.Duplicate:  {Title: "Duplicates", Note: "The copy, and the earlier photo."},
	audit.Poor:       {Title: "Poor faces", Note: "Files without a face to judge."},
}

// AddFindings shows the surest findings of each kind.
func (p *Page) AddFindings(loader *load.Loader, findings []audit.Finding) {
	const mostShown = 200
	for _, kind := range audit.Kinds {
		section := findingSections[kind]
		own := slices.DeleteFunc(slices.Clone(findings), func(f audit.Finding) bool { return f.Kind != kind })
		section.Title += fmt.Sprintf(" (%d)", len(own))
		if len(own) > mostShown {
			section.Note += fmt.Sprintf(" These are the first %d; findings.csv has all.", mostShown)
		}
		for _, finding := range own[:min(len(own), mostShown)] {
			shots := make([]data.Shot, len(finding.Shown))
			for i := range shots {
				shots[i].Photo = &finding.Shown[i]
			}
			caption := fmt.Sprintf("%s\n%s", finding.Path, cmp.Or(finding.Other, "nobody else is likely"))
			if kind != audit.Poor {
				caption += fmt.Sprintf(" (%.2f)", finding.Score)
			}
			if images := p.crops(loader, shots); len(images) > 0 {
				section.Figures = append(section.Figures, Figure{images, "faces", caption})
			} else {
				section.Rows = append(section.Rows, []string{finding.Path, finding.Other})
			}
		}
		p.Add(section)
	}
}
