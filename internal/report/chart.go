package report

import (
	"fmt"
	"html/template"
	"image/color"
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Chart is a line chart.
type Chart struct {
	Caption, X, Y string
	LogX          bool
	Series        []Series
}

// Series is one line.
type Series struct {
	Name   string
	Points plotter.XYs
}

// Add appends a point to the named line.
func (c *Chart) Add(name string, x, y float64) {
	i := 0
	for i < len(c.Series) && c.Series[i].Name != name {
		i++
	}
	if i == len(c.Series) {
		c.Series = append(c.Series, Series{Name: name})
	}
	c.Series[i].Points = append(c.Series[i].Points, plotter.XY{X: x, Y: y})
}

// Draw turns the charts that have lines into figures.
func (p *Page) Draw(charts ...Chart) (figures []Figure) {
	for _, chart := range charts {
		if len(chart.Series) > 0 {
			figures = append(figures, Figure{[]template.URL{p.inline("image/svg+xml", chart.writeSVG)}, "chart", chart.Caption})
		}
	}
	return figures
}

// plainTicks writes 250, not 250.00.
var plainTicks = plot.TickerFunc(func(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = fmt.Sprintf("%.7g", tick.Value)
		}
	}
	return ticks
})

func (c Chart) writeSVG(w io.Writer) error {
	p := plot.New()
	p.X.Label.Text = c.X
	p.Y.Label.Text = c.Y
	legend := plot.NewLegend()
	for _, style := range []*draw.TextStyle{&p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &legend.TextStyle} {
		style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10}
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color = color.Gray{Y: 228}
	grid.Horizontal.Color = color.Gray{Y: 228}
	p.Add(grid)
	for i, series := range c.Series {
		line, points, err := plotter.NewLinePoints(series.Points)
		if err != nil {
			return err
		}
		line.Color = plotutil.DarkColors[(i+2)%len(plotutil.DarkColors)]
		line.Width = 1.5
		line.Dashes = plotutil.Dashes(i / len(plotutil.DarkColors))
		points.Color = line.Color
		points.Shape = draw.CircleGlyph{}
		points.Radius = 2
		p.Add(line)
		if len(series.Points) != 2 && len(series.Points) <= 20 {
			p.Add(points)
		}
		if series.Name != "" {
			legend.Add(series.Name, line)
		}
	}
	p.X.Tick.Marker = plainTicks
	p.Y.Tick.Marker = plainTicks
	if c.LogX && p.X.Min < p.X.Max {
		p.X.Scale = plot.LogScale{}
		p.X.Tick.Marker = plot.LogTicks{Prec: -1}
	}
	// The legend has room of its own above the chart, and a margin keeps the outer labels whole.
	const width, height, margin = 14 * vg.Centimeter, 8.5 * vg.Centimeter, 0.4 * vg.Centimeter
	legend.Top = true
	legend.Left = true // a browser may draw the names in a wider font
	legend.Padding = 3
	legendHeight := legend.Rectangle(draw.New(vgsvg.New(width, height))).Size().Y
	canvas := vgsvg.New(width, height+legendHeight)
	inside := draw.Crop(draw.New(canvas), margin/2, -margin, margin/2, -margin/2)
	legend.Draw(inside)
	p.Draw(draw.Crop(inside, 0, 0, 0, -legendHeight-margin/2))
	_, err := canvas.WriteTo(w)
	return err
}
