package imageio

import (
	"errors"
	"math"
	"math/bits"
)

// This file finds exact percentiles without holding the values. One pass counts them in buckets. If the bucket with a
// wanted rank has more than one value, a further pass divides it. Samples of up to 16 bits without a sign need none.

const (
	firstBuckets, laterBuckets = 1 << 17, 1 << 16
	// percentileBytes covers three colours' first buckets, and later ones for the four ranks of each.
	percentileBytes = 3 * (firstBuckets + 4*laterBuckets) * 24
)

type bucket struct {
	count       int64
	least, most float64
}

func (b *bucket) add(value float64) {
	if b.count == 0 || value < b.least {
		b.least = value
	}
	if b.count == 0 || value > b.most {
		b.most = value
	}
	b.count++
}

// orderKey sorts as the value does. It is the same for both zeros.
func orderKey(value float64) uint64 {
	if value < 0 {
		return ^math.Float64bits(value)
	}
	return math.Float64bits(value) | 1<<63
}

// firstBucket gives each whole number up to 65,535 its own bucket, and divides the rest by their leading bits.
func firstBucket(value float64) int {
	const wholeNumbers, keyOfOne = 1 << 16, 0xbff0
	switch {
	case value < 1:
		return int(orderKey(value) >> 48)
	case value < wholeNumbers:
		return keyOfOne + int(value)
	}
	return int(orderKey(value)>>48) + wholeNumbers
}

// search closes in on the value of one rank, which counts from the start of the bucket.
type search struct {
	bucket
	rank int64
}

func (s *search) narrow(buckets []bucket) error {
	for _, b := range buckets {
		if s.rank < b.count {
			s.bucket = b
			return nil
		}
		s.rank -= b.count
	}
	return explained{errors.New("it changed while it was read; run again")}
}

// percentiles returns two for each colour, interpolated as NumPy's are. NaN and infinite values are left out.
func percentiles(whole scan, percents [2]float64) (found [3][2]float64, err error) {
	var buckets [3][]bucket
	var counts [3]int64
	err = whole(func(colour int, values []float64) {
		if buckets[colour] == nil {
			buckets[colour] = make([]bucket, firstBuckets)
		}
		for _, value := range values {
			if isFinite(value) {
				buckets[colour][firstBucket(value)].add(value)
				counts[colour]++
			}
		}
	})
	if err != nil {
		return found, err
	}
	// Each percentile lies between the values of two ranks.
	var searches [3][4]search
	var fractions [3][2]float64
	for colour, count := range counts {
		for i := 0; i < 4 && count > 0; i++ {
			rank, fraction := math.Modf(percents[i/2] / 100 * float64(count-1))
			fractions[colour][i/2] = fraction
			searches[colour][i].rank = min(int64(rank)+int64(i%2), count-1)
			err = errors.Join(err, searches[colour][i].narrow(buckets[colour]))
		}
	}
	for isDone := false; !isDone && err == nil; {
		isDone, err = narrowAll(whole, &searches)
	}
	for colour := range found {
		for i, fraction := range fractions[colour] {
			below, above := searches[colour][2*i].least, searches[colour][2*i+1].least
			found[colour][i] = below + float64((above-below)*fraction)
		}
	}
	return found, err
}

// narrowAll makes one more pass, unless every search has its value.
func narrowAll(whole scan, searches *[3][4]search) (isDone bool, err error) {
	var divided [3]map[bucket][]bucket
	isDone = true
	for colour := range searches {
		divided[colour] = map[bucket][]bucket{}
		for _, s := range searches[colour] {
			if s.least < s.most && divided[colour][s.bucket] == nil {
				divided[colour][s.bucket], isDone = make([]bucket, laterBuckets), false
			}
		}
	}
	if isDone {
		return true, nil
	}
	err = whole(func(colour int, values []float64) {
		for outer, inner := range divided[colour] {
			start := orderKey(outer.least)
			shift := bits.Len64((orderKey(outer.most) - start) / laterBuckets)
			for _, value := range values {
				if value >= outer.least && value <= outer.most {
					inner[(orderKey(value)-start)>>shift].add(value)
				}
			}
		}
	})
	for colour := range searches {
		for i := range searches[colour] {
			if s := &searches[colour][i]; s.least < s.most && err == nil {
				err = s.narrow(divided[colour][s.bucket])
			}
		}
	}
	return false, err
}
