package prompts

import (
	"fmt"
	"math"
	"slices"
)

// yoloLayout says what follows the class in a folder's lines: a shape, perhaps keypoints, perhaps a confidence,
// and perhaps a tracker's id, in that order.
type yoloLayout struct {
	// kind is a value of --yolo-lines. If it is empty or "track", four numbers are a box and more are a polygon.
	kind string
	// keypoints is how many numbers they take together, or 0 if that is unknown.
	keypoints int
	// tracked says that a last number of 0 or 1 is an id too, as any larger whole number is.
	tracked bool
}

// yoloParts are the parts of a line. Those that it lacks are empty.
type yoloParts struct{ shape, confidence, id []float64 }

// isFraction allows for a box or a corner that is just outside its image.
func isFraction(value float64) bool { return value >= -0.1 && value <= 1.1 }

func isWhole(value float64) bool { return value >= 0 && value == math.Trunc(value) }

// split takes the four or more numbers after the class.
func (l yoloLayout) split(numbers []float64) (parts yoloParts, err error) {
	if l.kind == "pose" && l.keypoints == 0 {
		return yoloParts{shape: numbers[:4]}, nil
	}
	count, least := len(numbers), 4+l.keypoints
	last := numbers[count-1]
	expectsID := l.tracked || l.kind == "pose" && count == least+2
	if count > least && isWhole(last) && (last > 1 || expectsID) {
		numbers, parts.id = numbers[:count-1], numbers[count-1:]
	}
	if end := len(numbers) - 1; len(numbers) > least && (len(numbers)-least)%2 == 1 {
		numbers, parts.confidence = numbers[:end], numbers[end:]
	}
	parts.shape = numbers
	switch {
	case l.kind == "pose" && len(numbers) != least && len(numbers) != 4:
		err = fmt.Errorf("it has %d numbers, and a box with these keypoints has %d; "+
			"correct the line or kpt_shape, or say what the lines are with --yolo-lines", count+1, least+1)
	case l.kind == "pose":
		parts.shape = numbers[:4]
	case l.kind == "box" && len(numbers) != 4, l.kind == "obb" && len(numbers) != 8:
		err = fmt.Errorf("its %d numbers do not fit --yolo-lines %s; correct one or the other", count+1, l.kind)
	}
	return parts, err
}

// hasVisibilities reports whether a box is followed by keypoints whose third numbers are all 0, 1 or 2, and whether any is 2.
func hasVisibilities(numbers []float64) (all, anyVisible bool) {
	if len(numbers) < 7 || (len(numbers)-4)%3 != 0 {
		return false, false
	}
	for point := range slices.Chunk(numbers[4:], 3) {
		if !isWhole(point[2]) || point[2] > 2 {
			return false, false
		}
		anyVisible = anyVisible || point[2] == 2
	}
	return true, anyVisible
}

// fitsPose reports whether the first four numbers make a box inside the image, around the points that follow.
func fitsPose(numbers []float64) bool {
	const margin = 0.02
	x, y, width, height := numbers[0], numbers[1], numbers[2], numbers[3]
	if min(width, height) <= 0 || min(x-width/2, y-height/2) < -margin || max(x+width/2, y+height/2) > 1+margin {
		return false
	}
	isOutside := func(point []float64) bool {
		isUnseen := point[0] == 0 && point[1] == 0 || len(point) == 3 && point[2] < 0.5
		return !isUnseen && (math.Abs(point[0]-x) > 0.6*width+margin || math.Abs(point[1]-y) > 0.6*height+margin)
	}
	for _, step := range []int{2, 3} {
		count := (len(numbers) - 4) / step
		// One number more would be a confidence.
		if points := numbers[4 : 4+count*step]; count > 0 && len(numbers)-4-len(points) <= 1 &&
			!slices.ContainsFunc(slices.Collect(slices.Chunk(points, step)), isOutside) {
			return true
		}
	}
	return false
}

// isParallelogram holds for a rotated box, even when x and y are fractions of different lengths.
func isParallelogram(n []float64) bool {
	const rounding = 0.002
	return len(n)/2 == 4 && math.Abs(n[0]+n[4]-n[2]-n[6]) < rounding && math.Abs(n[1]+n[5]-n[3]-n[7]) < rounding
}

// isOutline reports whether the numbers make a likely polygon. A pose line makes a sliver, or one that crosses itself,
// and its first edge, from the centre to the size, is long.
func isOutline(numbers []float64) bool {
	const shortEdge, mostKeypoints, leastFill = 0.03, 300, 0.2
	corners := slices.Collect(slices.Chunk(numbers[:len(numbers)&^1], 2))
	firstEdge := math.Hypot(numbers[2]-numbers[0], numbers[3]-numbers[1])
	if isParallelogram(numbers) || len(corners) > mostKeypoints || firstEdge < shortEdge {
		return true
	}
	side := func(a, b, c []float64) float64 { return (b[0]-a[0])*(c[1]-a[1]) - (b[1]-a[1])*(c[0]-a[0]) }
	var area float64
	for i, a := range corners {
		b := corners[(i+1)%len(corners)]
		area += side(corners[0], a, b) / 2
		for j, c := range corners[:i] {
			if d := corners[j+1]; side(a, b, c)*side(a, b, d) < 0 && side(c, d, a)*side(c, d, b) < 0 {
				return false
			}
		}
	}
	around := boundsOf(numbers...)
	return math.Abs(area) >= leastFill*(around.right-around.left)*(around.bottom-around.top)
}

// mayEndInFirstID reports whether a polygon's last corner is alone on the image's lower edge,
// as a confidence and the id 1 would be.
func mayEndInFirstID(numbers []float64) bool {
	last := len(numbers) - 1
	if len(numbers)%2 != 0 || numbers[last] != 1 || isParallelogram(numbers) {
		return false
	}
	return len(numbers) == 6 && min(numbers[1]-numbers[3]/2, 1-numbers[1]-numbers[3]/2) > -0.02 ||
		len(numbers) > 6 && boundsOf(numbers[:last-1]...).bottom < 0.98
}
