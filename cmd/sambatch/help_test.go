package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/testkit/parity"
	"github.com/sambatch/sambatch/internal/trace"
)

func TestHelpFitsATerminalAndEveryFlagHasAGroup(t *testing.T) {
	root := rootCommand(io.Discard, io.Discard)
	for _, command := range append(root.Commands(), root) {
		help := sambatchWith(t, append(strings.Fields(command.CommandPath())[1:], "--help")...).stdout
		for line := range strings.Lines(help) {
			if len(line) > helpWidth+len("\n") || strings.HasPrefix(line, "Other flags") {
				t.Errorf("%s: %s", command.Name(), line)
			}
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(help, " --"+flag.Name) {
				t.Errorf("%s lacks --%s", command.Name(), flag.Name)
			}
		})
	}
}

func TestProgressMovesWithinAnImage(t *testing.T) {
	model, err := sambatch.Open(t.Context(), parity.Path("examples/tiny/tiny_sam.pth"), &sambatch.Options{Device: "cpu", Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	var shown strings.Builder
	observer := &imageProgress{out: &shown}
	observer.Start(0, 1)
	ctx := trace.WithProgress(context.Background(), func(stage string, done, total int) {
		observer.progress.said = time.Time{} // as if each step were slow
		observer.within(stage, done, total)
	})
	auto := model.DefaultAutoOptions()
	auto.PointsPerSide = 8
	input := sambatch.Input{Path: parity.Path("testdata/landscape.png"), Auto: auto}
	for result, err := range model.Run(ctx, slices.Values([]sambatch.Input{input})) {
		if err != nil || result.Err != nil {
			t.Fatal(err, result.Err)
		}
	}
	lines := slices.Compact(strings.Split(shown.String(), "\n"))
	for _, stage := range []string{"encoder", "decoder"} {
		if strings.Count(strings.Join(lines, "\n"), "0/1 images ("+stage) < 3 {
			t.Errorf("the %s hardly shows in %q", stage, lines)
		}
	}
}
