package cpu

import (
	"context"
	"errors"
	"testing"

	"github.com/sambatch/sambatch/internal/backend/backendtest"
	"github.com/sambatch/sambatch/internal/simd"
)

func TestCaseTable(t *testing.T) {
	simd.EachInstructionSet(func(set string) {
		for _, c := range backendtest.Cases() {
			t.Run(set+"/"+c.Name, func(t *testing.T) {
				if err := c.Check(t.Context(), New(3)); err != nil {
					t.Fatal(err)
				}
			})
		}
	})
}

func TestCancelledProgramStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := backendtest.Cases()[0].Check(ctx, New(2)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
