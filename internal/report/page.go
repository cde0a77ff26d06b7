// Package report writes self-contained HTML pages about runs and evaluations.
package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/jpeg"
	"io"
	"maps"
	"slices"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/internal/atomicfile"
)

// FileName is what a folder calls its report.
const FileName = "report.html"

//go:embed page.html
var pageSource string

// Page is a report. All of its text is escaped when it is written.
type Page struct {
	Title, Headline string
	Warnings        []string
	Sections        []Section
	err             error // the first failure to draw something
}

// Section is a heading, with any of the rest.
type Section struct {
	Title, Note string
	Header      []string
	Rows        [][]string
	Figures     []Figure
	Folded      bool
}

// Figure is one or more images above a caption.
type Figure struct {
	Images  []template.URL
	Class   string // chart, sheet or faces
	Caption string
}

// Add appends a section, unless it has nothing to show.
func (p *Page) Add(section Section) {
	if len(section.Rows)+len(section.Figures) > 0 {
		p.Sections = append(p.Sections, section)
	}
}

// AddSettings lists settings by their dotted keys.
func (p *Page) AddSettings(settings any) {
	section := Section{Title: "Settings", Folded: true}
	flat := config.Flatten(settings)
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		section.Rows = append(section.Rows, []string{key, fmt.Sprint(flat[key])})
	}
	p.Add(section)
}

// Write saves the page atomically.
func (p *Page) Write(path string) error {
	if p.err != nil {
		return fmt.Errorf("drawing %s: %w", path, p.err)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return template.Must(template.New("page").Parse(pageSource)).Execute(w, p) })
}

func (p *Page) note(err error) bool {
	if p.err == nil {
		p.err = err
	}
	return err == nil
}

func (p *Page) inline(mediaType string, write func(io.Writer) error) template.URL {
	var content bytes.Buffer
	p.note(write(&content))
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(content.Bytes()))
}

func (p *Page) photo(picture image.Image) template.URL {
	return p.inline("image/jpeg", func(w io.Writer) error { return jpeg.Encode(w, picture, &jpeg.Options{Quality: 90}) })
}
