package simd

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// An int8 product cuts its depth into groups. Each row and each column has a scale for each group, so that an
// outlier coarsens only its own group.
const (
	Group = 128
	// StripRows rows are quantised together. For each group they have their scales, and then their values plus 128.
	StripRows  = 4
	stripBytes = StripRows * (4 + Group)
	// For each group, a panel has its columns' sums times -128, their scales, and then runs of four values a column.
	panelBytes = PanelWidth * (4 + 4 + Group)
)

// activationLimits holds the least peak, which keeps a scale from being zero, and the greatest level.
var activationLimits = [2]float32{1e-30, 127}

// AVX2 adds four products in each 16-bit lane, and an activation is up to 255. So a lane's positive weights may add up
// to 128, and likewise its negative ones. Rounding can add two.
const laneLevels = 126

// laneReach returns the largest such sum. A lane has a pair of weights, and the pair four places on.
func laneReach(values []float32) float32 {
	reach := 2 * activationLimits[0]
	for start := 0; start < len(values); start += 8 {
		for _, lane := range [2]int{start, start + 2} {
			v := values[lane : lane+6]
			// The sum of the magnitudes, plus that of the sum, is twice the larger side.
			reach = max(reach, abs(v[0])+abs(v[1])+abs(v[4])+abs(v[5])+abs(v[0]+v[1]+v[4]+v[5]))
		}
	}
	return reach / 2
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// PackInt8 quantises a weight whose rows are a multiple of PanelWidth, and whose depth is one of Group.
func PackInt8(dst []uint8, weight []float32, depth int) {
	groups := depth / Group
	for i := range len(weight) / Group {
		row, values := i/groups, weight[i*Group:][:Group]
		peak := laneReach(values)
		panel, col, factor, sum := dst[(row/PanelWidth*groups+i%groups)*panelBytes:], row%PanelWidth, laneLevels/peak, int32(0)
		for k, value := range values {
			level := int32(value*factor+128.5) - 128
			panel[8*PanelWidth+k/4*4*PanelWidth+4*col+k%4], sum = uint8(level), sum+level
		}
		binary.LittleEndian.PutUint32(panel[4*col:], uint32(-128*sum))
		binary.LittleEndian.PutUint32(panel[4*(PanelWidth+col):], math.Float32bits(peak/laneLevels))
	}
}

// StripValues returns the scratch that Quantise needs, in float32 values.
func StripValues(depth int) int { return depth / Group * stripBytes / 4 }

func bytesOf(values []float32) []uint8 {
	return unsafe.Slice((*uint8)(unsafe.Pointer(&values[0])), 4*len(values))
}

// Quantise stores StripRows rows as a strip.
func Quantise(strip []float32, rows Matrix, depth int) {
	for group := range depth / Group {
		own := strip[group*stripBytes/4:][:stripBytes/4]
		for row := range StripRows {
			active.quantise(bytesOf(own[StripRows:])[row*Group:][:Group], &own[row], rows.From(row, group*Group).Data[:Group])
		}
	}
}

// AddInt8 adds the products of a strip with the columns from left on, which are whole panels, to c.
func AddInt8(c Matrix, strip []float32, weight []uint8, left, cols, depth int) {
	c.mustHold(StripRows, cols)
	groups := depth / Group
	for col := 0; col < cols; col += PanelWidth {
		active.int8Tile(c.From(0, col), bytesOf(strip[:StripValues(depth)]), weight[(left+col)/PanelWidth*groups*panelBytes:][:groups*panelBytes])
	}
}

func quantiseGo(dst []uint8, scale *float32, src []float32) {
	peak := activationLimits[0]
	for _, value := range src {
		peak = max(peak, value, -value)
	}
	*scale = peak / activationLimits[1]
	for i, factor := 0, activationLimits[1]/peak; i < len(src); i++ {
		dst[i] = uint8(int32(math.RoundToEven(float64(src[i]*factor))) + 128)
	}
}

func int8TileGo(c Matrix, a, b []uint8) {
	float := func(raw []uint8) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(raw)) }
	for ; len(b) > 0; a, b = a[stripBytes:], b[panelBytes:] {
		for i := range StripRows * PanelWidth {
			row, col := i/PanelWidth, i%PanelWidth
			sum := int32(binary.LittleEndian.Uint32(b[4*col:]))
			for k, level := range a[4*StripRows+row*Group:][:Group] {
				sum += int32(level) * int32(int8(b[8*PanelWidth+k/4*4*PanelWidth+4*col+k%4]))
			}
			c.Data[row*c.Stride+col] += float32(sum) * float(b[4*(PanelWidth+col):]) * float(a[4*row:])
		}
	}
}
