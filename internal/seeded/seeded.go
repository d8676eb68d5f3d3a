// Package seeded makes up weights, for tests and benchmarks that have no checkpoint.
package seeded

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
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
	rng := rand.NewPCG(uint64(seed), name.Sum64())
	centre, reach := 0.0, 0.3
	switch {
	case len(param.Shape) == 1 && strings.HasSuffix(param.Name, ".weight"):
		centre = 1
	case strings.HasSuffix(param.Name, ".weight"):
		reach = math.Sqrt(float64(param.Shape[0]) / float64(param.Values()))
	}
	for i := range values[:param.Values()] {
		values[i] = float32(centre + reach*float64(int64(rng.Uint64()))/math.MaxInt64)
	}
	return nil
}
