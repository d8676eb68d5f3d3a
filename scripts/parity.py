#!/usr/bin/env python3
"""Compares a sambatch binary with Meta's package on any checkpoint and folder of lossless images."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from safetensors.torch import load_file
from segment_anything import sam_model_registry
from segment_anything.modeling import Sam

from hugging_face import load_safetensors
from sam_reference import automatic_masks, embed, load, read_image

MAX_DISTANCE = 1e-4
MIN_IOU = 0.999


def open_checkpoint(path: Path) -> Sam:
    if path.suffix != ".safetensors":
        return load(path)
    tensors = load_file(path)
    variant = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}[tensors["vision_encoder.pos_embed"].shape[-1]]
    return load_safetensors(sam_model_registry[variant](), tensors)


def worst_iou(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> float:
    """Matches each of Meta's masks with our closest one."""
    left, right = ([mask["segmentation"] for mask in masks if mask["area"]] for masks in (theirs, ours))
    if not left or not right:
        return float(len(left) == len(right))
    return float(coco_mask.iou(left, right, [0] * len(right)).max(axis=1).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "checkpoint", "images"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--points-per-side", type=int, default=0, help="also compare automatic masks")
    args = parser.parse_args()

    sam, passed = open_checkpoint(args.checkpoint), True
    with tempfile.TemporaryDirectory() as out:
        command = [args.binary, "run", "--model", args.checkpoint, "--images", args.images, "--out", out]
        wanted = ["--points-per-side", str(args.points_per_side)] if args.points_per_side else ["--save", "embeddings"]
        subprocess.run(command + wanted, check=True, capture_output=True)
        for path in sorted(args.images.iterdir()):
            image = read_image(path)
            reference = embed(sam, image).astype(np.float64)
            difference = np.load(f"{out}/embeddings/{path.name}.npy") - reference
            distance = float(np.linalg.norm(difference) / np.linalg.norm(reference))
            passed &= distance <= MAX_DISTANCE
            print(f"{path.name}: embedding at relative L2 {distance:.1e}")
            if args.points_per_side:
                ours = json.loads(Path(f"{out}/masks/{path.name}.json").read_text())["annotations"]
                theirs = automatic_masks(sam, image, points_per_side=args.points_per_side)
                iou = worst_iou(ours, theirs)
                passed &= len(ours) == len(theirs) and iou >= MIN_IOU
                print(f"{path.name}: {len(ours)} masks for Meta's {len(theirs)}, lowest IoU {iou:.5f}")
    sys.exit(0 if passed else "the results differ from Meta's")


if __name__ == "__main__":
    main()
