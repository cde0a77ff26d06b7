package report

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"math"
	"slices"

	"github.com/gridface/gridface/data"
	"github.com/gridface/gridface/data/load"
	"github.com/gridface/gridface/data/media"
	"github.com/gridface/gridface/eval"
	"github.com/gridface/gridface/internal/picture"
)

// Headline is the one figure that sums a result up.
func Headline(f eval.Figures) string {
	rows := f.Table()
	row := rows[0]
	if i := slices.IndexFunc(rows, func(r []string) bool { return r[0] == "TAR at FAR 1e-2" }); i >= 0 && f.Deviation == nil && f.TARAtFAR["1e-2"] != nil {
		row = rows[i]
	}
	return row[0] + ": " + row[1]
}

// AddEvaluation shows a result: its figures, curves, rectified faces, frame weights and worst errors.
func (p *Page) AddEvaluation(test eval.Test, result *eval.Result) {
	for _, figures := range result.Shown() {
		p.Add(Section{
			Title: cmp.Or(figures.Name, "Results"), Rows: figures.Table(),
			Note: fmt.Sprintf("%d images in %d items. %s", result.Images, result.Items, result.Note),
		})
	}
	if groups := eval.GroupTable(result.Groups); len(groups) > 1 {
		p.Add(Section{Title: "Groups", Note: "At the model's threshold, over the pairs within each group.", Header: groups[0], Rows: groups[1:]})
	}
	curves := Section{Title: "Curves"}
	if result.Verification != nil {
		curves.Figures = p.Draw(rocChart(result.Shown()), scoreChart(test, result))
	}
	if result.Identification != nil {
		curves.Figures = append(curves.Figures, p.Draw(identificationCharts(result.Identification)...)...)
	}
	p.Add(curves)
	e := evidence{p, test, result.Benchmark}
	e.addRectified()
	e.addWeights(result.Weights)
	e.addMistakes("The same person, with the lowest scores", result.Misses, 1)
	e.addMistakes("Different people, with the highest scores", result.FalseAccepts, -1)
}

func rocChart(parts []eval.Figures) Chart {
	chart := Chart{Caption: "ROC", X: "false accept rate", Y: "true accept rate, %", LogX: true}
	for _, part := range parts {
		for tenths := -70; tenths <= 0 && part.Verification != nil; tenths++ {
			if far := math.Pow(10, float64(tenths)/10); part.Curve.CanMeasure(far) {
				chart.Add(part.Name, far, 100*part.Curve.TAR(far))
			}
		}
	}
	return chart
}

func scoreChart(test eval.Test, result *eval.Result) Chart {
	const bins = 60
	curve := result.Curve
	low, high := curve[len(curve)-1].Threshold, curve[1].Threshold+1e-6
	var genuine, impostors [bins]float64
	for i, point := range curve[1:] {
		tar, far := curve.Rates(point)
		tarBefore, farBefore := curve.Rates(curve[i])
		bin := int((point.Threshold - low) / (high - low) * bins)
		genuine[bin] += 100 * (tar - tarBefore)
		impostors[bin] += 100 * (far - farBefore)
	}
	chart := Chart{Caption: "Scores", X: "score", Y: "share of pairs, %"}
	for edge := range 2 * bins {
		score := low + (high-low)*float64((edge+1)/2)/bins
		chart.Add("same person", score, genuine[edge/2])
		chart.Add("different people", score, impostors[edge/2])
	}
	name := "threshold for FAR 1e-2 here"
	threshold := curve.At(1e-2).Threshold
	if stored := test.Model.Threshold; stored != nil {
		name = fmt.Sprintf("the model's threshold, FAR %g", stored.FAR)
		threshold = stored.Score
	} else if !curve.CanMeasure(1e-2) {
		return chart
	}
	chart.Add(name, threshold, 0)
	chart.Add(name, threshold, max(slices.Max(genuine[:]), slices.Max(impostors[:])))
	return chart
}

func identificationCharts(id *eval.Identification) []Chart {
	ranks := Chart{Caption: "Cumulative match", X: "rank", Y: "mates found, %"}
	for i, rate := range id.CMC {
		ranks.Add("", float64(i+1), 100*rate)
	}
	poses := Chart{Caption: "Accuracy by pose", X: "yaw, degrees", Y: "rank-1, %"}
	for _, yaw := range slices.Sorted(maps.Keys(id.Rank1ByYaw)) {
		poses.Add("", float64(yaw), 100*id.Rank1ByYaw[yaw])
	}
	return []Chart{ranks, poses}
}

// evidence draws the faces behind the figures, as the model saw them.
type evidence struct {
	*Page
	test      eval.Test
	benchmark *eval.Benchmark
}

func (e evidence) shot(item, frame int) data.Shot {
	return e.test.Shot(&e.benchmark.Photos[e.benchmark.Items[item].Photos[frame]], frame)
}

func (e evidence) faces(shots ...data.Shot) []template.URL { return e.crops(e.test.Loader, shots) }

// crops leaves out the shots that give no face.
func (p *Page) crops(loader *load.Loader, shots []data.Shot) (images []template.URL) {
	pixels, _ := loader.RenderReadable(shots)
	for face := range slices.Chunk(pixels, loader.Crop.Bytes()) {
		images = append(images, p.photo(media.ToImage(face, loader.Crop.Width, loader.Crop.Height)))
	}
	return images
}

func (e evidence) addRectified() {
	if e.test.Model.Rectifier == nil {
		return
	}
	items := len(e.benchmark.Items)
	shots := make([]data.Shot, min(items, 8))
	for i := range shots {
		shots[i] = e.shot(i*items/len(shots), 0)
	}
	crops, _ := e.test.Loader.RenderReadable(shots) // they have just been read
	if sheet, err := picture.Rectification(e.test.Model, crops); e.note(err) {
		e.Add(Section{Title: "Rectified faces", Figures: []Figure{
			{[]template.URL{e.photo(sheet)}, "sheet", "Each face as it is, under the cells that the rectifier reads, and rectified."},
		}})
	}
}

func (e evidence) addWeights(weights [][]float32) {
	const mostSets, mostFrames = 4, 10
	shown := 0
	for item := 0; item < len(weights) && shown < mostSets; item++ {
		frames := weights[item]
		if len(frames) < 2 || slices.Max(frames) == slices.Min(frames) {
			continue
		}
		order := make([]int, len(frames))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(frames[b], frames[a]) })
		section := Section{Title: "Frame weights", Note: e.benchmark.Items[item].Name}
		count := min(len(frames), mostFrames)
		for i := range count {
			frame := order[i*(len(order)-1)/(count-1)]
			section.Figures = append(section.Figures, Figure{e.faces(e.shot(item, frame)), "frames", fmt.Sprintf("%.1f%%", 100*frames[frame])})
		}
		e.Add(section)
		shown++
		item += len(weights) / mostSets
	}
}

func (e evidence) addMistakes(title string, mistakes []eval.Mistake, order int) {
	slices.SortStableFunc(mistakes, func(a, b eval.Mistake) int { return order * cmp.Compare(a.Score, b.Score) })
	section := Section{Title: title}
	for _, m := range mistakes {
		a, b := e.shot(m.A, 0), e.shot(m.B, 0)
		section.Figures = append(section.Figures, Figure{e.faces(a, b), "faces", fmt.Sprintf("%.3f\n%s\n%s", m.Score, a.Photo.Name, b.Photo.Name)})
	}
	e.Add(section)
}
