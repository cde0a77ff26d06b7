package gridface

import (
	"math"
	"math/cmplx"

	"github.com/gridface/gridface/config"
	"github.com/gridface/gridface/data/align"
)

// A mean head, in the pixels of the 112×112 template. Depth is towards the camera, from the plane of the eyes.
const headMiddle = 56

var landmarkDepths = [5]float64{0, 0, 17, 3, 3}

// headDepth is an ellipsoid with a nose. The background lies as deep as the ears.
func headDepth(z complex128) float64 {
	x, y := real(z)-headMiddle, imag(z)-70
	return -42 + 48*math.Sqrt(max(0, 1-x*x/(44*44)-y*y/(85*85))) + 11*math.Exp(-x*x/(8*8)-y*y/(15*15))
}

// pose is the turn of a head, and where the turned mean head lies in an image.
type pose struct {
	sin, cos float64 // of the yaw
	toImage  align.Similarity
}

func (p pose) turn(z complex128, depth float64) complex128 {
	return complex((real(z)-headMiddle)*p.cos+depth*p.sin, imag(z))
}

// locate finds a point of the mean head in the image. Past 40° the far half of the face is out of sight,
// and its points are found by their mirror images on the near half.
func (p pose) locate(z complex128) complex128 {
	const sin40 = 0.64
	if isFar := (real(z)-headMiddle)*p.sin > 0; isFar && math.Abs(p.sin) > sin40 {
		z = complex(2*headMiddle-real(z), imag(z))
	}
	return p.toImage.Apply(p.turn(z, headDepth(z)))
}

// fitPose tries each yaw in steps of three degrees.
func fitPose(landmarks align.Landmarks) (best pose) {
	least := math.Inf(1)
	for degrees := -90.0; degrees <= 90; degrees += 3 {
		var p pose
		var turned align.Landmarks
		p.sin, p.cos = math.Sincos(degrees * math.Pi / 180)
		for i, z := range align.ArcFaceTemplate {
			turned[i] = p.turn(z, landmarkDepths[i])
		}
		p.toImage = align.Fit(turned, landmarks)
		miss := 0.0
		for i, z := range p.toImage.ApplyAll(turned) {
			miss += real((z - landmarks[i]) * cmplx.Conj(z-landmarks[i]))
		}
		if miss < least {
			best, least = p, miss
		}
	}
	return best
}

// FewestCellsToTurn is the coarsest grid that has corners on the face itself.
const FewestCellsToTurn = 4

// UndoTargets says where the corners of an n×n grid on the straightened face appear in a view of it.
// It lists [2, n+1, n+1] values: x, then y, as shares of the crop.
// The misalignment is always undone, and that share of the head's turn, if the photo has landmarks.
func UndoTargets(landmarks *align.Landmarks, view align.View, crop config.Input, n int, turn float64) []float32 {
	unturn := func(z complex128) complex128 { return z }
	if turn > 0 && n >= FewestCellsToTurn && landmarks != nil {
		template := align.Template(crop)
		aligned := align.Fit(*landmarks, template).ApplyAll(*landmarks)
		if view.Mirror {
			for i, z := range (align.Landmarks{aligned[1], aligned[0], aligned[2], aligned[4], aligned[3]}) {
				aligned[i] = align.Mirrored(z, crop)
			}
		}
		p, toHead := fitPose(aligned), align.Fit(template, align.ArcFaceTemplate)
		unturn = func(z complex128) complex128 { return z + complex(turn, 0)*(p.locate(toHead.Apply(z))-z) }
	}
	width, height, count := float64(crop.Width), float64(crop.Height), (n+1)*(n+1)
	targets := make([]float32, 2*count)
	for i := range count {
		z := view.Showing(unturn(complex(width*float64(i%(n+1))/float64(n)-0.5, height*float64(i/(n+1))/float64(n)-0.5)))
		targets[i], targets[count+i] = float32((real(z)+0.5)/width), float32((imag(z)+0.5)/height)
	}
	return targets
}
