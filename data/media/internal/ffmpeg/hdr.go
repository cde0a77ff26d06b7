package ffmpeg

import "fmt"

// HDR is how an HLG or PQ video codes its colours, in ffmpeg's words.
type HDR struct{ primaries, transfer string }

// IsSet is false for an ordinary video.
func (h HDR) IsSet() bool { return h.transfer != "" }

// toNits are the curves of ITU-R BT.2100, from a signal ld(0) in 0…1 to cd/m². HLG's is for a screen of 1000.
var toNits = map[string]string{
	"arib-std-b67": "1000*pow(if(lte(ld(0),0.5), ld(0)*ld(0)/3, (exp((ld(0)-0.55991073)/0.17883277)+0.28466892)/12), 1.2)",
	"smpte2084":    "st(1,pow(ld(0),1/78.84375)); 10000*pow(max(ld(1)-0.8359375,0)/(18.8515625-18.6875*ld(1)), 1/0.1593017578125)",
}

// bt2020To709 is the matrix of ITU-R BT.2407.
const bt2020To709 = "colorchannelmixer=rr=1.6605:rg=-0.5876:rb=-0.0728:gr=-0.1246:gg=1.1329:gb=-0.0083:br=-0.0182:bg=-0.1006:bb=1.1187"

// toneMapping keeps light up to the knee as it is, so that faces keep their contrast, and bends the rest towards white.
// It uses tables, as not every build of ffmpeg has the zscale filter.
func (h HDR) toneMapping() []string {
	const (
		whiteNits = 203 // by ITU-R BT.2408
		peak      = 5   // in whites
		knee      = 0.6
	)
	filters := []string{"format=rgb48le", curve(fmt.Sprintf("%s/%d", toNits[h.transfer], whiteNits*peak))}
	if h.primaries != "bt709" {
		filters = append(filters, bt2020To709)
	}
	bent := fmt.Sprintf("if(lte(ld(1),%[1]g), ld(1), 1-pow(1-%[1]g,2)/(ld(1)+1-2*%[1]g))", knee)
	return append(filters, curve(fmt.Sprintf("st(1,%d*ld(0)); pow(%s, 1/2.4)", peak, bent)))
}

// curve is a filter that maps each level ld(0), in 0…1, by an expression.
func curve(expression string) string {
	return fmt.Sprintf("lutrgb=r='%[1]s':g='%[1]s':b='%[1]s'", "st(0,val/maxval); maxval*clip(("+expression+"),0,1)")
}
