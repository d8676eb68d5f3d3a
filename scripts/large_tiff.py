#!/usr/bin/env python3
"""Writes a large tiled TIFF of bright squares on a dark ground, and a CSV file with a box around each square."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

TILE, SQUARE, DARK, BRIGHT = 512, 60, 30, 220


def corners(side: int, count: int) -> list[tuple[int, int]]:
    """Spreads the squares evenly, so that some lie across the edges of any tiles."""
    across = math.ceil(math.sqrt(count))
    step = side / across
    if step < 2 * SQUARE:
        raise SystemExit(f"{count} squares do not fit; use fewer, or a larger --side")
    margin = (step - SQUARE) / 2
    return [(int(i % across * step + margin), int(i // across * step + margin)) for i in range(count)]


def tiles(side: int, squares: list[tuple[int, int]], shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    touching = defaultdict(list)
    for x, y in squares:
        for column in {x // TILE, (x + SQUARE - 1) // TILE}:
            for row in {y // TILE, (y + SQUARE - 1) // TILE}:
                touching[column, row].append((x - column * TILE, y - row * TILE))
    across = math.ceil(side / TILE)
    for i in range(across * across):
        tile = np.full(shape, DARK, np.uint8)
        for x, y in touching[i % across, i // across]:
            tile[max(y, 0) : y + SQUARE, max(x, 0) : x + SQUARE] = BRIGHT
        yield tile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets squares.tif and squares.csv")
    parser.add_argument("--side", type=int, default=40_000)
    parser.add_argument("--squares", type=int, default=100_000)
    parser.add_argument("--rgb", action="store_true", help="write three bands, and not grey")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    squares, bands = corners(args.side, args.squares), (3,) if args.rgb else ()
    tifffile.imwrite(
        args.folder / "squares.tif",
        tiles(args.side, squares, (TILE, TILE, *bands)),
        shape=(args.side, args.side, *bands),
        dtype=np.uint8,
        photometric="rgb" if args.rgb else "minisblack",
        tile=(TILE, TILE),
        bigtiff=True,
        compression="zlib",
        compressionargs={"level": 1},
    )
    rows = (f"squares.tif,{x},{y},{x + SQUARE},{y + SQUARE}\n" for x, y in squares)
    (args.folder / "squares.csv").write_text("image,x0,y0,x1,y1\n" + "".join(rows))


if __name__ == "__main__":
    main()
