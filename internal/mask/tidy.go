package mask

import "math"

// withoutSmall reports whether any region was too small, even if it was spared as the largest.
func (r RLE) withoutSmall(least int64, spareLargest bool) (_ RLE, found bool) {
	var kept, largest []Span
	var largestArea int64
	for _, region := range r.Regions() {
		pixels := AreaOf(region)
		if pixels >= least {
			kept = append(kept, region...)
			continue
		}
		found = true
		if pixels > largestArea {
			largest, largestArea = region, pixels
		}
	}
	if kept == nil && spareLargest {
		kept = largest
	}
	return FromSpans(r.size(), kept), found
}

// Tidied fills holes and then removes islands of fewer than least pixels, as Meta's remove_small_regions does.
func (r RLE) Tidied(least int64) (_ RLE, changed bool) {
	tidy := func(part RLE) RLE {
		outside, filled := part.Inverted().withoutSmall(least, false)
		part, removed := outside.Inverted().withoutSmall(least, true)
		changed = filled || removed
		return part
	}
	if r.Area() == 0 {
		r = tidy(r)
		return r, changed
	}
	// A margin this wide has at least that many pixels, so the background that it cuts off is not taken for a hole.
	margin := max(math.Sqrt(float64(least)), float64(least)/float64(min(r.Width, r.Height))) + 1
	r = r.near(int(min(margin, float64(max(r.Width, r.Height)))), tidy)
	return r, changed
}

// WithoutIslands removes the parts of fewer than least pixels, all but the largest if that would leave nothing.
func (r RLE) WithoutIslands(least int64) RLE {
	r, _ = r.withoutSmall(least, true)
	return r
}

// LargestPart keeps the first of the parts that have the most pixels.
func (r RLE) LargestPart() RLE { return r.WithoutIslands(math.MaxInt64) }
