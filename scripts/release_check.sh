#!/usr/bin/env bash
# Uses the last commit as a newcomer would, outside the checkout: scripts/release_check.sh [ARCHIVE]
# It builds a clone, imports the library from a module of its own, and runs a release archive if given one.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# = 0 ] || tar -xf "$1" -C "$work" --one-top-level=archive --strip-components=1
cd "$work"
git clone --quiet "file://$root" clone
cp -R clone/examples/tiny .
go -C clone build -trimpath -o "$work/clone/" ./cmd/sambatch

for source in clone ${1:+archive}; do
  "$source/sambatch" version
  "$source/sambatch" run --model tiny/tiny_sam.pth --images tiny/scenes --out "results-$source" --batch 16 --device cpu \
    --points-per-side 4 --pred-iou-thresh 0.5 --stability-score-thresh 0.5
  grep -q '"segmentation"' "results-$source/masks/scene0000.png.json"
done
[ $# = 0 ] || diff -r results-clone/masks results-archive/masks

mkdir program
cd program
cat >main.go <<'GO'
package main

import (
	"context"
	"fmt"
	"image/png"
	"os"

	"github.com/sambatch/sambatch"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	model := must(sambatch.Open(ctx, "../tiny/tiny_sam.pth", nil))
	defer model.Close()
	embedding := must(model.Embed(ctx, must(png.Decode(must(os.Open("../tiny/scenes/scene0000.png"))))))
	fmt.Println(must(model.Segment(ctx, embedding, sambatch.Prompt{Points: []sambatch.Point{{X: 120, Y: 200}}}))[0].Area())
}
GO
go mod init example.com/program 2>/dev/null
go mod edit -require github.com/sambatch/sambatch@v0.0.0 -replace github.com/sambatch/sambatch=../clone
go mod tidy
if grep -E 'cobra|pflag|progressbar|humanize|x/term' go.mod; then
  echo "the library needs the command's dependencies" >&2
  exit 1
fi
for cgo in 0 1; do
  # The area must be all that is printed, since the library prints nothing.
  area=$(CGO_ENABLED=$cgo go run -trimpath . 2>&1)
  echo "with CGO_ENABLED=$cgo, the library gives a mask of $area pixels"
  [ "$area" -gt 0 ]
done
