package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sambatch/sambatch/internal/wholefile"
)

const tilesInARow = 8

// rowOfTiles returns a folder with one image, and the flags that give each of its tiles a prompt.
func rowOfTiles(t *testing.T, seed uint64) (images string, args []string) {
	const step = 224
	img, rng := image.NewGray(image.Rect(0, 0, tilesInARow*step+32, 200)), rand.New(rand.NewPCG(seed, 0))
	for i := range img.Pix {
		img.Pix[i] = uint8(rng.IntN(40))
	}
	prompts := "image,left,top,right,bottom\n"
	for tile := range tilesInARow {
		left := tile*step + 100
		prompts += fmt.Sprintf("wide.png,%d,50,%d,100\n", left, left+50)
		for i := range 50 * 50 {
			img.Pix[img.PixOffset(left+i%50, 50+i/50)] = 220
		}
	}
	var file bytes.Buffer
	if err := png.Encode(&file, img); err != nil {
		t.Fatal(err)
	}
	return folderOf(t, map[string][]byte{"wide.png": file.Bytes()}), []string{"--tile", "256", "--prompts", fileOf(t, prompts)}
}

// countTiles calls back after each tile that is stored, with how many there have been.
func countTiles(t *testing.T, after func(count int64)) *atomic.Int64 {
	var count atomic.Int64
	usual := wholefile.AfterStep
	t.Cleanup(func() { wholefile.AfterStep = usual })
	wholefile.AfterStep = func(step, _ string) {
		if step == "tile" {
			after(count.Add(1))
		}
	}
	return &count
}

// stopAfterThreeTiles returns how many tiles were finished, with those in flight.
func stopAfterThreeTiles(t *testing.T, out, images string, args ...string) int64 {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	count := countTiles(t, func(count int64) {
		if count == 3 {
			stop()
		}
	})
	var said strings.Builder
	if status := execute(ctx, tinyArguments(out, images, args...), &said, &said); status != exitCouldNotRun || count.Load() == tilesInARow {
		t.Fatalf("status %d after %d tiles: %s", status, count.Load(), said.String())
	}
	return count.Load()
}

func TestAnInterruptedImageGoesOnFromItsTiles(t *testing.T) {
	images, args := rowOfTiles(t, 1)
	want := mustSucceed(t, runTiny(t, images, args...))
	if masks := storedMasks(t, want.files["masks/wide.png.json"]); len(masks) != tilesInARow || len(want.files) != 4 {
		t.Fatalf("%d masks in %d files", len(masks), len(want.files))
	}
	for how, interrupt := range map[string]func(t *testing.T, out string) int64{
		"stopped": func(t *testing.T, out string) int64 { return stopAfterThreeTiles(t, out, images, args...) },
		"killed": func(t *testing.T, out string) int64 {
			command := process(t, tinyArguments(out, images, args...)...)
			command.Env = append(command.Env, "KILL_AT_STEP=.log")
			if command.Run() == nil {
				t.Fatal("it was not killed")
			}
			return 1
		},
		"with the last tile cut short": func(t *testing.T, out string) int64 {
			finished := stopAfterThreeTiles(t, out, images, args...)
			logs, _ := filepath.Glob(filepath.Join(out, ".sambatch/tiles/*"))
			data, _ := os.ReadFile(logs[0])
			replace(t, logs[0], data[:len(data)-9])
			return finished - 1
		},
	} {
		t.Run(how, func(t *testing.T) {
			out := t.TempDir()
			finished := interrupt(t, out)
			count := countTiles(t, func(int64) {})
			got := mustSucceed(t, runTinyInto(t, out, images, args...))
			if count.Load() != tilesInARow-finished || !maps.Equal(got.files, want.files) {
				t.Errorf("%d tiles were finished, and %d more were done; the files are equal: %v",
					finished, count.Load(), maps.Equal(got.files, want.files))
			}
		})
	}
}

func TestFinishedTilesAreForgottenWhenTheirPixelsOrPromptsChange(t *testing.T) {
	for what, change := range map[string]func(t *testing.T, images, prompts string) (redone int64){
		"pixels": func(t *testing.T, images, _ string) int64 {
			other, _ := rowOfTiles(t, 2)
			data, _ := os.ReadFile(filepath.Join(other, "wide.png"))
			replace(t, filepath.Join(images, "wide.png"), data)
			return tilesInARow
		},
		"one prompt": func(t *testing.T, _, prompts string) int64 {
			data, _ := os.ReadFile(prompts)
			replace(t, prompts, bytes.Replace(data, []byte(",100,50,"), []byte(",90,40,"), 1))
			return 1
		},
	} {
		t.Run(what, func(t *testing.T) {
			out := t.TempDir()
			images, args := rowOfTiles(t, 1)
			finished := stopAfterThreeTiles(t, out, images, args...)
			want := min(tilesInARow-finished+change(t, images, args[3]), tilesInARow)
			count := countTiles(t, func(int64) {})
			got := mustSucceed(t, runTinyInto(t, out, images, args...))
			if count.Load() != want {
				t.Errorf("%d tiles were done, and not %d", count.Load(), want)
			}
			if name := "masks/wide.png.json"; got.files[name] != runTiny(t, images, args...).files[name] {
				t.Error("the masks are not those of a fresh run")
			}
		})
	}
}

func TestTilesAreAmongAFoldersSettings(t *testing.T) {
	out := t.TempDir()
	images, args := rowOfTiles(t, 1)
	mustSucceed(t, runTinyInto(t, out, images, args...))
	mustSucceed(t, runTinyInto(t, out, images, append(args, "--tile-overlap", "32")...))
	if o := runTinyInto(t, out, images, args[2:]...); o.status != exitCouldNotRun || !strings.Contains(o.stderr, "--tile was 256 and is unset") {
		t.Errorf("status %d: %s", o.status, o.stderr)
	}
}

func TestARunThatShrinksObjectsToAFewPixelsNamesTheFlagOnce(t *testing.T) {
	images, args := rowOfTiles(t, 1)
	data, _ := os.ReadFile(filepath.Join(images, "wide.png"))
	replace(t, filepath.Join(images, "second.png"), data)
	said := func(box string, more ...string) int {
		prompts := fileOf(t, "image,left,top,right,bottom\nwide.png,"+box+"\nsecond.png,"+box)
		return strings.Count(mustSucceed(t, runTiny(t, images, append(more, "--prompts", prompts)...)).stderr, "add --tile 256")
	}
	if small, large, tiled := said("5,5,55,55"), said("5,5,105,55"), said("5,5,55,55", args[:2]...); small != 1 || large+tiled != 0 {
		t.Errorf("it was said %d, %d and %d times", small, large, tiled)
	}
}

func TestFlagsThatTilesRuleOutAreRefused(t *testing.T) {
	for _, flags := range []string{
		"--tile-overlap 32", "--tile 0", "--tile 16", "--tile 256 --tile-overlap 0", "--tile 256 --tile-overlap 200",
		"--tile 256 --save embeddings", "--tile 256 --crop-n-layers 1", "--tile 256 --fast-decode",
	} {
		if o := runTiny(t, scenes, strings.Fields(flags)...); o.status != exitUsage || !strings.Contains(o.stderr, "tile") {
			t.Errorf("%s: status %d: %s", flags, o.status, o.stderr)
		}
	}
}
