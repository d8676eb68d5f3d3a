package mask

import (
	"image"
	"math"
)

// SAM resizes logits to the input square, crops the padding, and resizes to the image. Both resizes are
// bilinear, so along each axis a pixel is a weighted mean of at most three neighbouring logits.
const taps = 3

// Sample is that mean for one pixel. The GPU's kernels read it as it is.
type Sample struct {
	first   int32
	weights [taps]float32
}

// band is a run of rows that read the same logits.
type band struct{ first, top, bottom int }

// Projector carries maps of logits onto one image, without ever holding a full-size array.
// It is safe for concurrent use.
type Projector struct {
	side       int
	cols, rows []Sample
	bands      []band
}

// NewProjector prepares for maps of the given side, which cover an input square of side inputSize.
// The image has the given size, and was resized to fill the given part of that square.
func NewProjector(side, inputSize int, resized, size image.Point) *Projector {
	p := &Projector{side: side, cols: samples(side, inputSize, resized.X, size.X), rows: samples(side, inputSize, resized.Y, size.Y)}
	for y, row := range p.rows {
		if last := len(p.bands) - 1; last >= 0 && p.bands[last].first == int(row.first) {
			p.bands[last].bottom++
		} else {
			p.bands = append(p.bands, band{int(row.first), y, y + 1})
		}
	}
	return p
}

// Size returns the image's.
func (p *Projector) Size() image.Point { return image.Pt(len(p.cols), len(p.rows)) }

// Samples returns the side of a map, and how each column and each row of the image reads it.
func (p *Projector) Samples() (side int, cols, rows []Sample) { return p.side, p.cols, p.rows }

// Stability is the share of the outer mask that the inner one covers, or 0 if both are empty.
func Stability(inner, outer int64) float32 { return float32(inner) / float32(max(outer, 1)) }

// bilinear returns the two sources of a pixel and their weights, in float32 as PyTorch finds them.
func bilinear(pixel, from, to int) (sources [2]int, weights [2]float32) {
	position := max(float32(float32(from)/float32(to)*(float32(pixel)+0.5))-0.5, 0)
	low := min(int(position), from-1)
	fraction := min(position-float32(low), 1)
	return [2]int{low, min(low+1, from-1)}, [2]float32{1 - fraction, fraction}
}

func samples(side, inputSize, resized, size int) []Sample {
	out := make([]Sample, size)
	for pixel := range out {
		s := &out[pixel]
		middles, outer := bilinear(pixel, resized, size)
		for i, middle := range middles {
			sources, inner := bilinear(middle, side, inputSize)
			if i == 0 {
				s.first = int32(min(sources[0], side-taps))
			}
			for j, source := range sources {
				s.weights[min(source-int(s.first), taps-1)] += outer[i] * inner[j]
			}
		}
	}
	return out
}

func (s *Sample) of(values []float32) float32 {
	return s.weights[0]*values[0] + s.weights[1]*values[1] + s.weights[2]*values[2]
}

// Project returns the pixels whose logit is over 0, and the mask's stability: the number of pixels
// over offset, divided by the number over -offset, or 0 if there are none. The logits must be finite.
func (p *Projector) Project(logits []float32, offset float32) (mask RLE, stability float32) {
	var (
		runs         runWriter
		inner, outer int64
		column       = make([]float32, p.side)
		height       = int64(len(p.rows))
	)
	// A mean of logits that are all beyond the margin is beyond every threshold, even after rounding.
	margin := float32(math.Abs(float64(offset)))*1.001 + 1e-6
	top, bottom, stretches := 0, 0, []stretch(nil)
	for x := range p.cols {
		col := &p.cols[x]
		if x == 0 || col.first != p.cols[x-1].first {
			stretches, top, bottom = p.classify(stretches[:0], logits[col.first:], margin)
		}
		for y := top; y < bottom; y++ {
			column[y] = col.of(logits[y*p.side+int(col.first):])
		}
		start := int64(x) * height
		for _, s := range stretches {
			if s.solid {
				runs.set(start+int64(s.top), start+int64(s.bottom))
				inner, outer = inner+int64(s.bottom-s.top), outer+int64(s.bottom-s.top)
				continue
			}
			for y := s.top; y < s.bottom; y++ {
				logit := p.rows[y].of(column[p.rows[y].first:])
				if logit > 0 {
					runs.set(start+int64(y), start+int64(y)+1)
				}
				if logit > offset {
					inner++
				}
				if logit > -offset {
					outer++
				}
			}
		}
	}
	return runs.finish(len(p.cols), len(p.rows)), Stability(inner, outer)
}

// stretch is a run of a column's pixels that is either surely inside the mask, or near its edge.
type stretch struct {
	top, bottom int
	solid       bool
}

// classify serves every column that reads the first three logits of each row. It leaves out what is
// surely outside the mask, and returns the rows of logits that the stretches near the edge read.
func (p *Projector) classify(stretches []stretch, logits []float32, margin float32) (_ []stretch, top, bottom int) {
	top = p.side
	for _, b := range p.bands {
		var over, under int
		for y := b.first; y < b.first+taps; y++ {
			for _, logit := range logits[y*p.side:][:taps] {
				if logit > margin {
					over++
				} else if logit < -margin {
					under++
				}
			}
		}
		if under == taps*taps {
			continue
		}
		solid := over == taps*taps
		if !solid {
			top, bottom = min(top, b.first), b.first+taps
		}
		if last := len(stretches) - 1; last >= 0 && stretches[last].bottom == b.top && stretches[last].solid == solid {
			stretches[last].bottom = b.bottom
		} else {
			stretches = append(stretches, stretch{b.top, b.bottom, solid})
		}
	}
	return stretches, top, bottom
}
