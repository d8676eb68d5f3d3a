#!/usr/bin/env python3
"""Writes the example images and everything that `go test` compares with: run it from the repository's root.

Masks and embeddings come from Meta's package, resized pixels from Pillow, and checkpoints from torch.save.
"""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from segment_anything import SamPredictor, sam_model_registry
from segment_anything.modeling import Sam
from segment_anything.utils.onnx import SamOnnxModel
from skimage import data
from torch.utils.flop_counter import FlopCounterMode

from hugging_face import hugging_face_name, to_transformers
from sam_reference import automatic_masks, build, embed, load, read_image
from seeded import with_seeded_weights
from train_tiny import save_scenes

TESTDATA = Path("testdata")
TINY = Path("examples/tiny")
LOSSLESS = ["landscape.png", "portrait.png"]
# A prime step visits every channel and every part of the grid.
SAMPLE_STEP = 127
AUTO = {"points_per_side": 8, "pred_iou_thresh": 0.5, "stability_score_thresh": 0.5}
CROPS = {"crop_n_layers": 1, "crop_n_points_downscale_factor": 2}
AUTO_VARIANTS = {"crops": CROPS, "tidy": {"min_mask_region_area": 300}, "both": CROPS | {"min_mask_region_area": 300}}


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def write_images() -> None:
    for name in ("astronaut", "coffee", "rocket"):
        Image.fromarray(getattr(data, name)()).save(f"examples/photos/{name}.jpg", quality=92)
    Image.fromarray(data.coffee()[60:291, 130:477]).save(TESTDATA / LOSSLESS[0])
    Image.fromarray(data.astronaut()[20:231, 150:299]).save(TESTDATA / LOSSLESS[1])
    save_scenes(TINY / "scenes", 3)


def every_kind_of_prompt(box: list[float]) -> list[dict[str, Any]]:
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    point = {"points": [[x, y]], "labels": [1]}
    clicks = {"points": [[x, y], [x + 4.5, y - 3], [2, 3]], "labels": [1, 1, 0]}
    single: list[dict[str, Any]] = [point, clicks, {"box": box}, {"box": box} | clicks]
    refining: list[dict[str, Any]] = [{"refine": True}, {"refine": True} | point, {"refine": True, "box": box}]
    return single + refining + [prompt | {"multimask": True} for prompt in (point, single[3], refining[1])]


def answer(predictor: SamPredictor, prompts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A prompt with "refine" takes the logits of the first prompt's mask."""
    first_logits = None
    for prompt in prompts:
        points, labels, box = (np.array(prompt[k], float) if k in prompt else None for k in ("points", "labels", "box"))
        earlier = first_logits if prompt.get("refine") else None
        masks, scores, logits = predictor.predict(points, labels, box, earlier, prompt.get("multimask", False))
        first_logits = logits if first_logits is None else first_logits
        counts = [coco_mask.encode(np.asfortranarray(mask))["counts"].decode() for mask in masks]
        prompt["masks"] = [{"counts": c, "predicted_iou": float(s)} for c, s in zip(counts, scores, strict=True)]
    return prompts


def write_tiny_answers() -> None:
    sam = load(TINY / "tiny_sam.pth")
    for name in LOSSLESS:
        np.save(TESTDATA / f"tiny.{name}.npy", embed(sam, read_image(TESTDATA / name)))
    predictor, answers = SamPredictor(sam), []
    for path in [*sorted((TINY / "scenes").iterdir()), *(TESTDATA / name for name in LOSSLESS)]:
        image = read_image(path)
        automatic = automatic_masks(sam, image, **AUTO)
        x, y, w, h = min(automatic, key=lambda mask: abs(mask["area"] - image.size / 30))["bbox"]
        predictor.set_image(image)
        prompts = answer(predictor, [dict(prompt) for prompt in every_kind_of_prompt([x, y, x + w, y + h])])
        variants = {name: automatic_masks(sam, image, **AUTO | options) for name, options in AUTO_VARIANTS.items()}
        answers.append({"image": path.as_posix(), "prompts": prompts, "automatic": automatic, "variants": variants})
    write_json(TESTDATA / "tiny.json", answers)


@torch.no_grad()
def write_preprocessed() -> None:
    """On a dull picture, which both methods stretch."""
    sam, image = load(TINY / "tiny_sam.pth"), read_image(TESTDATA / LOSSLESS[0]) // 2 + 30
    square = torch.tensor(np.array(Image.fromarray(image).resize((256, 256), Image.Resampling.BILINEAR))).float()
    medsam = sam.image_encoder(((square - square.min()) / (square.max() - square.min())).permute(2, 0, 1)[None])
    levels = image.astype(np.float32) - image.min(axis=(0, 1))
    micro_sam = embed(sam, (levels / (levels.max(axis=(0, 1)) + 1e-7) * 255).astype(np.uint8))
    for name, embedding in (("medsam", medsam.numpy()), ("micro-sam", micro_sam)):
        np.save(TESTDATA / f"{name}.{LOSSLESS[0]}.npy", embedding.ravel()[::13])


def write_seeded_samples(name: str, sam: Sam, step: int) -> None:
    with_seeded_weights(sam)
    for image in LOSSLESS:
        np.save(TESTDATA / f"{name}.{image}.npy", embed(sam, read_image(TESTDATA / image)).ravel()[::step])


def write_resize_hashes() -> None:
    image = Image.open(TESTDATA / LOSSLESS[0])
    sizes = [(256, 170), (1024, 682), (347, 100), (100, 231), (347, 231), (7, 5), (1, 1), (700, 3), (300, 137), (300, 136)]
    sizes += [(w, w * 2 // 3) for w in range(20, 700, 29)] + [(694, 462), (347 // 3, 77)]
    hashes = [hashlib.sha256(image.resize(size, Image.Resampling.BILINEAR).tobytes()).hexdigest() for size in sizes]
    write_json(TESTDATA / "resized.json", [{"size": s, "sha256": h} for s, h in zip(sizes, hashes, strict=True)])


def write_hugging_face_names() -> None:
    """The names count only once transformers gives Meta's answers under them."""
    sam = load(TINY / "tiny_sam.pth")
    pixels, points, labels = torch.randn(1, 3, 256, 256), torch.tensor([[[40.0, 60.0]]]), torch.ones(1, 1)
    mask = torch.randn(1, 1, 64, 64)
    with torch.no_grad():
        sparse, dense = sam.prompt_encoder((points, labels), None, mask)
        positions = sam.prompt_encoder.get_dense_pe()
        logits, scores = sam.mask_decoder(sam.image_encoder(pixels), positions, sparse, dense, True)
        theirs = to_transformers(sam)(pixels, points[None], labels[None], input_masks=mask)
    torch.testing.assert_close(theirs.pred_masks[0], logits, atol=1e-2, rtol=1e-3)
    torch.testing.assert_close(theirs.iou_scores[0], scores, atol=1e-4, rtol=1e-3)
    write_json(Path("weights/testdata/hugging_face_names.json"), {hugging_face_name(n): n for n in sam.state_dict()})


def write_torch_files() -> None:
    base = torch.arange(24.0).reshape(4, 6) / 4 - 1
    state = {
        "whole": base,
        "transposed": base.t(),
        "sliced": base[1:3, 2::2],
        "parameter": torch.nn.Parameter(base[3]),
        "half": base[0].half(),
        "bfloat": base[0].bfloat16(),
        "double": base[0].double(),
        "steps": torch.tensor([3]),
    }
    extras = {"args": argparse.Namespace(rate=0.1), "best": np.float64(2), "seen": {1, 2}, "big": 2**80, "raw": b"x"}
    for protocol in (2, 5):
        wrapped = {"epoch": 3, "model_state": {f"module.{name}": t for name, t in state.items()}} | extras
        torch.save(wrapped, f"weights/testdata/protocol{protocol}.pth", pickle_protocol=protocol)


def write_onnx_graphs() -> None:
    """Their weights are left out. The test rebuilds that file from the tiny model's tensors, in order of name."""
    sam, offsets, end = load(TINY / "tiny_sam.pth"), {}, 0
    for name, tensor in sorted(sam.state_dict().items()):
        offsets[name], end = end, end + 4 * tensor.numel()
    prompt: dict[str, tuple[int, ...]] = {
        "image_embeddings": (1, 256, 16, 16),
        "point_coords": (1, 5, 2),
        "point_labels": (1, 5),
    }
    prompt |= {"mask_input": (1, 1, 64, 64), "has_mask_input": (1,), "orig_im_size": (2,)}
    free = {"point_coords": {1: "points"}, "point_labels": {1: "points"}}
    parts: dict[str, tuple[Any, ...]] = {
        "encoder": (sam.image_encoder, {"pixels": (1, 3, 256, 256)}, ["embedding"], None),
        "decoder": (SamOnnxModel(sam, False), prompt, ["masks", "iou_predictions", "low_res_masks"], free),
    }
    for part, (module, inputs, outputs, axes) in parts.items():
        path, examples = TESTDATA / "onnx" / f"{part}.onnx", tuple(torch.ones(shape) for shape in inputs.values())
        names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
        torch.onnx.export(module, examples, str(path), opset_version=17, dynamo=False, do_constant_folding=False, **names)
        graph = onnx.load(path)
        for weight in graph.graph.initializer:
            name = f"image_encoder.{weight.name}" if part == "encoder" else weight.name.removeprefix("model.")
            onnx.external_data_helper.set_external_data(weight, "weights", offsets[name], len(weight.raw_data))
            weight.ClearField("raw_data")
        path.write_bytes(graph.SerializeToString())


def write_flops() -> None:
    counts = {}
    for name in ("vit_b", "vit_l", "vit_h"):
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            sam_model_registry[name]().image_encoder(torch.zeros(1, 3, 1024, 1024))
        counts[name] = counter.get_total_flops()
    write_json(TESTDATA / "flops.json", counts)


def main() -> None:
    torch.manual_seed(0)
    write_images()
    write_resize_hashes()
    write_torch_files()
    write_flops()
    write_onnx_graphs()
    write_hugging_face_names()
    write_tiny_answers()
    write_preprocessed()
    write_seeded_samples("odd", build(grid=10, width=42, heads=3, mlp=100, sides=[4, 10, 4], decoder_mlp=50), 3)
    for name in ("vit_b", "vit_l", "vit_h"):
        write_seeded_samples(name, sam_model_registry[name](), SAMPLE_STEP)


if __name__ == "__main__":
    main()
