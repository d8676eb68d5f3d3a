// Package backendtest holds the one table of cases that every backend runs, checked against package ref.
package backendtest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/backend/ref"
	"github.com/sambatch/sambatch/internal/budget"
	"github.com/sambatch/sambatch/internal/graph"
)

// poison is NaN in every float type, so reading it spoils a result as surely as overwriting it shows.
const poison = 0xff

// tolerance is relative to the largest value in a row.
const tolerance = 2e-5

// trial is a case on a device. Every buffer has a guard band behind it, and room for an item that must stay untouched.
type trial struct {
	Case
	device backend.Backend
	graph  graph.Graph
	at     backend.Places
	bytes  int64
	guards [][2]int64
	values map[string][]float64 // by tensor, all items end to end
	rng    *rand.Rand
}

// Check runs the case on a fresh backend, and closes that.
func (c Case) Check(ctx context.Context, device backend.Backend) (err error) {
	defer func() { err = errors.Join(err, device.Close()) }()
	t := trial{Case: c, device: device, values: map[string][]float64{}, rng: rand.New(rand.NewPCG(1, 2))}
	c.Define(t.graph.Root())
	t.place()
	if err := errors.Join(device.Reserve(t.bytes), t.fill()); err != nil {
		return err
	}
	program, err := device.Compile(t.graph.Ops(), t.at)
	if err == nil {
		err = program(ctx, c.Items)
	}
	if err != nil {
		return err
	}
	for _, op := range t.graph.Ops() {
		if err := t.compare(op); err != nil {
			return fmt.Errorf("%s: %w", op.Writes().Name, err)
		}
	}
	return t.checkGuards()
}

func (t *trial) place() {
	take := func(used, spare int64) int64 {
		start := t.bytes
		t.bytes = budget.Align(start + used + spare + budget.Alignment)
		t.guards = append(t.guards, [2]int64{start + used, t.bytes})
		return start
	}
	take(0, 0)
	t.at = backend.Places{Weights: map[string]int64{}, Buffers: map[*graph.Tensor]int64{}}
	t.at.Workspace = take(t.device.Workspace(t.graph.Ops()), 0)
	for _, weight := range graph.Weights(&t.graph) {
		t.at.Weights[weight.Name] = take(weight.Bytes(1), 0)
	}
	for _, buffer := range budget.Place(&t.graph, t.Items).Buffers {
		t.at.Buffers[buffer.Tensor] = take(buffer.Tensor.Bytes(t.Items), buffer.Tensor.Bytes(1))
	}
}

func (t *trial) fill() error {
	if err := t.device.Write(0, bytes.Repeat([]byte{poison}, int(t.bytes))); err != nil {
		return err
	}
	for _, weight := range graph.Weights(&t.graph) {
		values := make([]float32, weight.Values())
		for i := range values {
			values[i] = float32(t.rng.NormFloat64() / math.Sqrt(float64(min(weight.Cols, 16))))
			t.values[weight.Name] = append(t.values[weight.Name], float64(values[i]))
		}
		if err := t.device.SetWeight(weight, t.at.Offset(weight, 0), values); err != nil {
			return err
		}
	}
	for _, in := range t.graph.Inputs {
		var data []byte
		for i := range int(in.Bytes(t.Items) / in.Type.Size()) {
			value := t.rng.NormFloat64() * cmp.Or(t.Spread, 1)
			if given := t.Given[in.Name]; given != nil {
				value = given[i%len(given)]
			} else if in.Type == graph.Uint8 {
				value = float64(t.rng.IntN(256))
			}
			data = encode(data, in.Type, value)
		}
		t.values[in.Name] = decode(data, in.Type)
		if err := t.device.Write(t.at.Offset(in, 0), data); err != nil {
			return err
		}
	}
	return nil
}

func encode(data []byte, valueType graph.Type, value float64) []byte {
	switch valueType {
	case graph.Uint8:
		return append(data, uint8(value))
	case graph.Int32:
		return binary.LittleEndian.AppendUint32(data, uint32(int32(value)))
	default:
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(value)))
	}
}

func decode(data []byte, valueType graph.Type) (values []float64) {
	for raw := range slices.Chunk(data, int(valueType.Size())) {
		switch valueType {
		case graph.Uint8:
			values = append(values, float64(raw[0]))
		case graph.Int32:
			values = append(values, float64(int32(binary.LittleEndian.Uint32(raw))))
		default:
			values = append(values, float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))))
		}
	}
	return values
}

// compare gives the reference the operands that the device had, so that one operation's error is not another's.
func (t *trial) compare(op graph.Op) error {
	out := op.Writes()
	data := make([]byte, out.Bytes(t.Items))
	if err := t.device.Read(data, t.at.Offset(out, 0)); err != nil {
		return err
	}
	t.values[out.Name] = decode(data, out.Type)
	for row, got := range slices.Collect(slices.Chunk(t.values[out.Name], out.Cols)) {
		want := ref.Row(op, func(operand *graph.Tensor, first, count int) []float64 {
			if !operand.Shared {
				first += row / out.Rows * operand.Values()
			}
			return t.values[operand.Name][first : first+count]
		}, row%out.Rows)
		limit := tolerance * max(slices.Max(want), -slices.Min(want), 1e-2)
		for col := range want {
			if !(math.Abs(got[col]-want[col]) <= limit) {
				return fmt.Errorf("item %d, row %d, column %d is %g, not %g", row/out.Rows, row%out.Rows, col, got[col], want[col])
			}
		}
	}
	return nil
}

func (t *trial) checkGuards() error {
	for _, guard := range t.guards {
		data := make([]byte, guard[1]-guard[0])
		if err := t.device.Read(data, guard[0]); err != nil {
			return err
		}
		if i := slices.IndexFunc(data, func(b byte) bool { return b != poison }); i >= 0 {
			return fmt.Errorf("a kernel wrote %d bytes past the buffer that ends at %d", i, guard[0])
		}
	}
	return nil
}
