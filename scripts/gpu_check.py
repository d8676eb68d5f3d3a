#!/usr/bin/env python3
"""Checks a sambatch binary on a real GPU, and writes a report. It needs PyTorch and transformers, but no Go or network.

Every step has a share of one deadline. A step that fails, runs out of time or lacks its tool is reported as such.
"""

import argparse
import datetime
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from gpu_peer import DTYPES, seeded_model

HERE = Path(__file__).resolve().parent
DEADLINE_SECONDS = 450
MAX_FP32_DISTANCE = 1e-4
BOXES = [[20.0, 30.0, 200.0, 150.0], [100.0, 10.0, 250.0, 120.0]]

Findings = dict[str, Any]


def decode_mask(segmentation: dict[str, Any]) -> np.ndarray:
    """COCO's string form, since pycocotools may be absent."""
    counts: list[int] = []
    value = shift = 0
    for digit in (ord(character) - 48 for character in segmentation["counts"]):
        value, shift = value | (digit & 31) << shift, shift + 5
        if not digit & 32:
            counts.append(value - ((digit & 16) << shift - 4) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(segmentation["size"], order="F")


class Check:
    def __init__(self, binary: Path, device: str, batch: int, folder: Path) -> None:
        self.binary, self.device, self.batch, self.folder = str(binary.resolve()), device, str(batch), folder
        self.deadline = time.monotonic() + DEADLINE_SECONDS

    def run(self, seconds: float, *command: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
        timeout = min(seconds, self.deadline - time.monotonic())
        return subprocess.run(command, capture_output=True, text=True, timeout=timeout, env=os.environ | environment)

    def output(self, seconds: float, *command: str | Path) -> Findings:
        result = self.run(seconds, *command)
        if not result.stdout.strip():
            raise RuntimeError(result.stderr[-2000:])
        return {"passed": result.returncode == 0} | json.loads(result.stdout.splitlines()[-1])

    def case_table(self) -> Findings:
        findings = self.output(150, self.binary, "doctor", "--full", "--json")
        findings["passed"] &= self.device == "cpu" or "why_no_gpu" not in findings
        return findings

    def sanitizer(self, tool: str) -> Findings:
        program = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
        if program is None or self.device == "cpu":
            return {"not_run": "it needs a GPU and the CUDA toolkit's compute-sanitizer"}
        result = self.run(
            50, program, "--tool", tool, "--error-exitcode", "9", self.binary, "doctor", SAMBATCH_CUBLASLT="off"
        )
        return {"passed": result.returncode == 0, "output": (result.stdout + result.stderr)[-2000:]}

    def checkpoint(self, name: str) -> Path:
        if not (self.folder / name).exists():
            seeded_model(name, self.device).save_pretrained(self.folder / name)
        return self.folder / name

    @torch.no_grad()
    def theirs(self, name: str, precision: str, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = seeded_model(name, self.device).to(DTYPES[precision])
        side, (height, width, _) = model.config.vision_config.image_size, picture.shape
        pixels = torch.zeros(1, 3, side, side)
        normalised = (picture - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]
        pixels[0, :, :height, :width] = torch.from_numpy(normalised).permute(2, 0, 1)
        embedding = model.get_image_embeddings(pixels.to(self.device, model.dtype))
        boxes = torch.tensor([BOXES]).to(self.device, model.dtype)
        logits = model(image_embeddings=embedding, input_boxes=boxes, multimask_output=False).pred_masks[0].float()
        masks = torch.nn.functional.interpolate(logits, (side, side), mode="bilinear")[:, 0, :height, :width] > 0
        return embedding.double().cpu().numpy(), masks.cpu().numpy()

    def ours(self, name: str, precision: str, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Runs several batches and a short one, and returns the last image that a replayed graph made."""
        work = Path(tempfile.mkdtemp(dir=self.folder))
        (work / "in").mkdir()
        Image.fromarray(picture).save(work / "in" / "00.png")
        for i in range(1, 11):
            shutil.copy(work / "in" / "00.png", work / "in" / f"{i:02}.png")
        (work / "prompts").write_text(json.dumps({"image": "09.png", "prompts": [{"box": box} for box in BOXES]}))
        flags = {"model": self.checkpoint(name), "images": work / "in", "prompts": work / "prompts", "out": work}
        choices = [f"--device={self.device}", f"--precision={precision}", "--batch=2", "--json"]
        self.output(60, self.binary, "run", *choices, *(f"--{flag}={value}" for flag, value in flags.items()))
        masks = json.loads((work / "masks" / "09.png.json").read_text())["annotations"]
        return np.load(work / "embeddings" / "09.png.npy"), np.stack([decode_mask(m["segmentation"]) for m in masks])

    def parity(self, name: str, precision: str) -> Findings:
        """At 16 bits we may have twice the error that transformers has at that precision."""
        side = 256 if name == "small" else 1024
        # At this size neither program resizes it.
        picture = np.array(Image.open(HERE.parent / "examples/photos/coffee.jpg").resize((side, side * 2 // 3)))
        embedding, masks = self.theirs(name, "fp32", picture)

        def errors(got: tuple[np.ndarray, np.ndarray]) -> dict[str, float]:
            distance = np.linalg.norm(got[0] - embedding) / np.linalg.norm(embedding)
            return {"embedding_distance": float(distance), "wrong_mask_pixels": float(np.mean(got[1] != masks))}

        ours, theirs = errors(self.ours(name, precision, picture)), errors(self.theirs(name, precision, picture))
        passed = all(ours[key] <= max(MAX_FP32_DISTANCE, 2 * theirs[key]) for key in ours)
        return {"passed": passed, "sambatch": ours, "transformers": theirs}

    def our_speed(self, name: str, precision: str) -> Findings:
        choices = [f"--device={self.device}", f"--precision={precision}", f"--batch={self.batch}", "--json"]
        choices += ["--attention=fused", f"--out={self.folder}"]
        measured = self.output(90, self.binary, "bench", "--model", self.checkpoint(name), *choices)["cases"][0]["measured"]
        return {"passed": True, "images_per_second": measured["encoder_images_per_second"]["median"]} | measured

    def their_speed(self, name: str, mode: str) -> Findings:
        return self.output(100, sys.executable, HERE / "gpu_peer.py", name, self.device, self.batch, mode)

    def steps(self) -> dict[str, Callable[[], Findings]]:
        """The most telling come first, in case time runs out."""
        modern = self.device != "cpu" and torch.cuda.get_device_capability() >= (8, 0)
        precisions = ["fp32"] + ["fp16"] * (self.device != "cpu") + ["bf16"] * modern
        first, *others = ["small"] if self.device == "cpu" else ["vit_b", "vit_h"]
        steps: dict[str, Callable[[], Findings]] = {"case table": self.case_table}
        steps |= {f"parity {first} {p}": partial(self.parity, first, p) for p in precisions}
        steps |= {f"sanitizer {tool}": partial(self.sanitizer, tool) for tool in ("memcheck", "racecheck")}
        for name in (first, *others):
            steps[f"speed {name} sambatch {precisions[-1]}"] = partial(self.our_speed, name, precisions[-1])
            steps |= {f"speed {name} {mode} bf16": partial(self.their_speed, name, mode) for mode in ("eager", "compiled")}
        return steps | {f"parity {name} {precisions[-1]}": partial(self.parity, name, precisions[-1]) for name in others}

    def attempt(self, step: Callable[[], Findings]) -> Findings:
        start = time.monotonic()
        if start > self.deadline - 10:
            return {"not_run": "the time was up"}
        try:
            findings = step()
        except Exception as error:  # the other steps still tell something
            findings = {"passed": False, "error": f"{type(error).__name__}: {error}"}
        torch.cuda.empty_cache()
        return findings | {"seconds": round(time.monotonic() - start, 1)}


def speed_ratios(steps: dict[str, Findings]) -> dict[str, float]:
    rates = {tuple(name.split()[1:3]): s["images_per_second"] for name, s in steps.items() if "images_per_second" in s}
    peers = [(model, peer) for model, peer in rates if peer != "sambatch" and (model, "sambatch") in rates]
    return {f"{model} over {peer}": rates[model, "sambatch"] / rates[model, peer] for model, peer in peers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--out", type=Path, default=HERE.parent / "bench/reports", help="folder for the report")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rehearse", action="store_true", help="run what can run on the CPU, with a small model")
    args = parser.parse_args()
    if not args.rehearse and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; install its CUDA build, or pass --rehearse")
    torch.backends.cudnn.allow_tf32 = False
    transformers.logging.disable_progress_bar()
    for library in Path(torch.__file__).parent.parent.glob("nvidia/*/lib/libcublasLt.so.*"):
        os.environ.setdefault("SAMBATCH_CUBLASLT", str(library))

    name, steps = "rehearsal on the CPU" if args.rehearse else torch.cuda.get_device_name(), {}
    with tempfile.TemporaryDirectory() as folder:
        check = Check(args.binary, "cpu" if args.rehearse else "cuda:0", args.batch, Path(folder))
        for title, step in check.steps().items():
            steps[title] = check.attempt(step)
            print(f"{title}: {json.dumps(steps[title])}", flush=True)
    failed = [title for title, findings in steps.items() if findings.get("passed") is False]
    not_run = [title for title, findings in steps.items() if "not_run" in findings]
    summary = {"ptx_sha256": steps["case table"].get("ptx_sha256"), "failed": failed, "not_run": not_run}
    report = {"format_version": 1, "device": name, "date": str(datetime.date.today()), "weights": "seeded"} | summary
    report |= {"torch": torch.__version__, "transformers": transformers.__version__, "batch": args.batch}
    report |= {"speed_ratios": speed_ratios(steps), "steps": steps}
    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / f"gpu-check-{re.sub(r'[^a-z0-9]+', '-', name.lower())}.json"
    path.write_text(json.dumps(report, indent=2) + "\n")
    print(f"ratios: {report['speed_ratios']}\nfailed: {failed}\nnot run: {not_run}\nreport: {path}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
