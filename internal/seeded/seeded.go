// Package seeded makes up weights, for tests and benchmarks that have no checkpoint.
package seeded

import (
	"hash/fnv"
	"math"
	"strings"

	"github.com/sambatch/sambatch/internal/graph"
)

// Weights is a checkpoint whose values depend only on this seed and each tensor's name.
type Weights uint64

// Read gives values of about the size that a freshly initialised model has.
func (seed Weights) Read(param graph.Param, values []float32) error {
	name := fnv.New64a()
	if _, err := name.Write([]byte(param.Name)); err != nil {
		return err
	}
	state := name.Sum64() + uint64(seed)
	centre, reach := 0.0, 0.3
	switch {
	case len(param.Shape) == 1 && strings.HasSuffix(param.Name, ".weight"):
		centre = 1
	case strings.HasSuffix(param.Name, ".weight"):
		reach = math.Sqrt(float64(param.Shape[0]) / float64(param.Values()))
	}
	for i := range values[:param.Values()] {
		state += 0x9e3779b97f4a7c15
		values[i] = float32(centre + float64(reach*(float64(int64(splitMix(state))>>40)/(1<<23))))
	}
	return nil
}

// splitMix is SplitMix64, which NumPy can repeat in a few lines: scripts/seeded.py gives Meta's package the same weights.
func splitMix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
