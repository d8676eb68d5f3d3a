#!/usr/bin/env python3
"""Measures tiled masks on made-up scenes of coins, whose true outlines are known.

The coins' faces are cut from scikit-image's photo of Greek coins, which is the Brooklyn Museum's.
"""

import argparse
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask
from scipy import ndimage
from skimage import data

from agreement import Mask
from runs import run_sambatch, saved_masks, write_prompts

TILE, OVERLAP = 1024, 128
# The centres of some coins in the photo. Each is at least FACE_RADIUS wide.
FACES = [(335, 44), (155, 51), (215, 52), (276, 53), (270, 119), (347, 186), (212, 193), (46, 260), (172, 261), (301, 263)]
FACE_RADIUS = 17


@dataclass(frozen=True)
class Coin:
    x: float
    y: float
    radius: float

    def box(self) -> list[float]:
        return [self.x - self.radius, self.y - self.radius, self.x + self.radius, self.y + self.radius]

    def cover(self) -> tuple[tuple[slice, slice], np.ndarray]:
        """Returns the pixels around the coin, and how much of each it covers."""
        left, top, right, bottom = (math.floor(edge) for edge in self.box())
        rows, columns = np.ogrid[top : bottom + 1, left : right + 1]
        distance = np.hypot(columns + 0.5 - self.x, rows + 0.5 - self.y)
        return np.s_[top : bottom + 1, left : right + 1], np.clip(self.radius - distance + 0.5, 0, 1)

    def truth(self, size: tuple[int, int]) -> Mask:
        where, cover = self.cover()
        pixels = np.zeros(size[::-1], np.uint8, order="F")
        pixels[where] = cover >= 0.5
        return coco_mask.encode(pixels)


def tile_edges(length: int) -> list[int]:
    """Returns where the finest tiles start and end inside the image."""
    count = math.ceil((length - OVERLAP) / (TILE - OVERLAP))
    starts = [i * (length - TILE) // (count - 1) for i in range(count)]
    return starts[1:] + [start + TILE for start in starts[:-1]]


def is_on_a_seam(coin: Coin, size: tuple[int, int]) -> bool:
    return any(
        abs(edge - centre) < coin.radius
        for centre, length in zip((coin.x, coin.y), size, strict=True)
        for edge in tile_edges(length)
    )


def scatter(rng: np.random.Generator, size: tuple[int, int], widths: list[float]) -> list[Coin]:
    """Places coins that do not touch. Every third lies on the edge of a tile."""
    coins: list[Coin] = []
    while len(coins) < len(widths):
        radius = widths[len(coins)] / 2
        centre = [rng.uniform(radius + 4, length - radius - 4) for length in size]
        if len(coins) % 3 == 2:
            axis = int(rng.integers(2))
            centre[axis] = rng.choice(tile_edges(size[axis])) + rng.uniform(-0.9, 0.9) * radius
        if all(math.dist(centre, (other.x, other.y)) > radius + other.radius + 12 for other in coins):
            coins.append(Coin(centre[0], centre[1], radius))
    return coins


def paint(rng: np.random.Generator, size: tuple[int, int], coins: list[Coin], path: Path) -> None:
    noise = rng.normal(size=size[::-1]).astype(np.float32)
    scene = 60 + 3 * noise + 40 * ndimage.gaussian_filter(noise, 4)
    photo = Image.fromarray(data.coins())
    for coin in coins:
        where, cover = coin.cover()
        x, y = FACES[rng.integers(len(FACES))]
        face = photo.resize(
            cover.shape[::-1], Image.Resampling.BICUBIC, (x - FACE_RADIUS, y - FACE_RADIUS, x + FACE_RADIUS, y + FACE_RADIUS)
        )
        scene[where] += cover * (np.asarray(face) - scene[where])
    Image.fromarray(scene.clip(0, 255).astype(np.uint8)).save(path)


def ious(masks: list[Mask], coins: list[Coin], size: tuple[int, int]) -> np.ndarray:
    """Has a row for each mask, and a column for each coin."""
    return coco_mask.iou([m["segmentation"] for m in masks], [coin.truth(size) for coin in coins], [False] * len(coins))


def check_boxes(binary: Path, model: str, folder: Path) -> bool:
    rng, size, image = np.random.default_rng(1), (4096, 4096), folder / "small.png"
    coins = scatter(rng, size, list(rng.uniform(20, 30, 600)))
    paint(rng, size, coins, image)
    prompts = write_prompts(folder / "boxes.jsonl", {image.name: [{"box": coin.box()} for coin in coins]})
    on_seam = np.array([is_on_a_seam(coin, size) for coin in coins])
    for name, flags in (("whole", {}), ("tiled", {"tile": TILE})):
        out = run_sambatch(binary, folder / name, images=image, model=model, prompts=prompts, save="masks", **flags)
        own = ious(saved_masks(out, image.name), coins, size).diagonal()
        seams, others = own[on_seam].mean(), own[~on_seam].mean()
        print(f"{name}: mean IoU {own.mean():.3f}, lowest {own.min():.3f}")
        print(f"  {seams:.3f} for the {on_seam.sum()} coins on seams, and {others:.3f} for the others")
    return bool(own.mean() >= 0.88 and seams >= others - 0.01)


def check_automatic(binary: Path, model: str, folder: Path) -> bool:
    """The default grid has a click every 32 pixels, and so one on each coin of 46."""
    rng, size, image = np.random.default_rng(2), (2816, 1920), folder / "mixed.png"
    coins = scatter(rng, size, [1100, 400, 220, 150, *rng.uniform(48, 70, 196)])
    paint(rng, size, coins, image)
    masks = saved_masks(
        run_sambatch(binary, folder / "automatic", images=image, model=model, tile=TILE, save="masks,preview"), image.name
    )
    overlap = ious(masks, coins, size)
    found = (overlap >= 0.8).sum(axis=0)
    others = [m for m, best in zip(masks, overlap.max(axis=1), strict=True) if best < 0.8]
    cut = [m for m in others if ends_at_a_seam(m, size)]
    print(f"automatic: {len(masks)} masks for {len(coins)} coins")
    print(f"  {(found == 0).sum()} coins were missed, and {(found > 1).sum()} found twice")
    print(f"  the four largest have IoU {overlap.max(axis=0)[:4].round(3)}")
    print(f"  {len(others)} masks are of no whole coin, and {len(cut)} of those end at a seam")
    return bool(abs(len(masks) - len(coins)) <= 0.03 * len(coins) and found.max() == 1 and not cut)


def ends_at_a_seam(mask: Mask, size: tuple[int, int]) -> bool:
    corner, extent = mask["bbox"][:2], mask["bbox"][2:]
    return any(
        abs(end - edge) <= 2
        for axis in (0, 1)
        for end in (corner[axis], corner[axis] + extent[axis])
        for edge in tile_edges(size[axis])
    )


def main() -> None:
    checks = {"boxes": check_boxes, "automatic": check_automatic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("model", help="a model with trained weights")
    parser.add_argument("--only", choices=checks)
    parser.add_argument("--keep", type=Path, help="a new folder for the scenes and the results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        passed = [check(args.binary, args.model, folder) for name, check in checks.items() if args.only in (None, name)]
    raise SystemExit(0 if all(passed) else "a check failed")


if __name__ == "__main__":
    main()
