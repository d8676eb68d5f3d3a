#!/usr/bin/env python3
"""Times the fp32 encoder beside ONNX Runtime: same seeded weights and threads, warmed up, taking turns.

Run it from the repository's root. Our time includes resizing the image; ONNX Runtime's does not.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from segment_anything import sam_model_registry

IMAGE = "examples/photos/coffee.jpg"
WARM_UP_ROUNDS = 2
# ONNX Runtime's threads spin for a moment after a run, which would slow the next contender.
SETTLE_SECONDS = 1


def export(variant: str, folder: Path) -> tuple[Path, Path]:
    torch.manual_seed(0)
    sam = sam_model_registry[variant]().eval()
    # Equal tensors would be merged in the export, and zeros could be optimised away.
    for parameter in sam.parameters():
        parameter.data.add_(torch.randn_like(parameter), alpha=0.01)
    checkpoint, exported = folder / "sam.pth", folder / "encoder.onnx"
    torch.save(sam.state_dict(), checkpoint)
    with torch.no_grad():
        pixels = torch.zeros(1, 3, 1024, 1024)
        torch.onnx.export(sam.image_encoder, (pixels,), exported, input_names=["pixels"], opset_version=17, dynamo=False)
    return checkpoint, exported


def onnx_runtime(exported: Path, threads: int) -> Callable[[], float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])
    pixels = np.random.default_rng(0).standard_normal((1, 3, 1024, 1024), np.float32)

    def run() -> float:
        start = time.perf_counter()
        session.run(None, {"pixels": pixels})
        return time.perf_counter() - start

    return run


def sambatch(process: subprocess.Popen[str]) -> Callable[[], float]:
    def run() -> float:
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return run


def race(contenders: dict[str, Callable[[], float]], rounds: int) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name, run in contenders.items():
            time.sleep(SETTLE_SECONDS)
            seconds[name].append(run())
    ours = statistics.median(seconds["sambatch"][WARM_UP_ROUNDS:])
    for name, times in seconds.items():
        timed = times[WARM_UP_ROUNDS:]
        median = statistics.median(timed)
        print(f"{name}: median {median:.2f} s ({min(timed):.2f} to {max(timed):.2f}), {median / ours:.2f}x our time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="vit_b", choices=["vit_b", "vit_l", "vit_h"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, exported = export(args.model, Path(folder))
        command = ["go", "run", "./bench/peers/encode", str(checkpoint), IMAGE, str(args.threads)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            peer = f"ONNX Runtime {onnxruntime.__version__}"
            race({"sambatch": sambatch(process), peer: onnx_runtime(exported, args.threads)}, args.rounds)


if __name__ == "__main__":
    main()
