"""Starts `sambatch serve` on loopback, and times its clicks or puts it under load. It needs no package."""

import argparse
import contextlib
import http.client
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PHOTOS = Path(__file__).resolve().parent.parent / "examples" / "photos"
CLICK = {"prompts": [{"points": [[150, 120]]}, {"box": [40, 30, 200, 220]}]}
SEARCH = {"points_per_side": 4, "pred_iou_thresh": 0.5, "stability_score_thresh": 0.5}


class Client:
    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address, timeout=600)

    def send(self, method: str, route: str, body: bytes | None = None) -> tuple[int, bytes]:
        self.connection.request(method, route, body)
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def post(self, route: str, body: bytes) -> Any:
        status, text = self.send("POST", route, body)
        if status != 200:
            raise RuntimeError(f"{route}: {status} {text!r}")
        return json.loads(text)

    def metric(self, name: str) -> float:
        lines = self.send("GET", "/metrics")[1].decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"sambatch_{name} "))


@contextlib.contextmanager
def serving(binary: Path, flags: list[str]) -> Iterator[str]:
    """Yields the server's address."""
    with subprocess.Popen([binary, "serve", "--listen=127.0.0.1:0", *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            line = server.stdout.readline()
            if not line:
                sys.exit("the server did not start")
            yield line.split("/")[2]
        finally:
            server.terminate()


@contextlib.contextmanager
def repeating(address: str, route: str, body: bytes) -> Iterator[None]:
    """Keeps one such request in progress."""
    stop = threading.Event()

    def repeat() -> None:
        client = Client(address)
        while not stop.is_set():
            client.post(route, body)

    with ThreadPoolExecutor(1) as pool:
        repeated = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        repeated.result()


def time_clicks(options: argparse.Namespace, flags: list[str]) -> bool:
    photo, rng = min(options.images.iterdir()).read_bytes(), random.Random(1)
    with serving(options.binary, flags) as address:
        client = Client(address)
        image = client.post("/v1/embeddings", photo)
        route = f"/v1/embeddings/{image['id']}/masks"

        def median(name: str) -> float:
            times = []
            for _ in range(options.clicks):
                time.sleep(rng.uniform(0.05, 0.15))  # so that clicks fall anywhere in the other work's batches
                point = [rng.uniform(2, image["width"]), rng.uniform(2, image["height"])]
                began = time.perf_counter()
                client.post(route, json.dumps({"prompts": [{"points": [point]}], "multimask": True}).encode())
                times.append(1000 * (time.perf_counter() - began))
            print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
            return statistics.median(times)

        idle = median("idle")
        with repeating(address, route, b"{}"):
            searching = median("during a search")
        with repeating(address, "/v1/embeddings", photo):
            median("during an upload")
    return idle < 100 and searching < 500


def answers_of_run(options: argparse.Namespace, flags: list[str]) -> dict[Path, list[tuple[bytes, bytes]]]:
    """Returns requests for each image, and the mask file that a run saves for each."""
    answers: dict[Path, list[tuple[bytes, bytes]]] = {photo: [] for photo in sorted(options.images.iterdir())}
    with tempfile.TemporaryDirectory() as scratch:
        prompts = Path(scratch, "prompts.jsonl")
        prompts.write_text(json.dumps({"image": "*", **CLICK}))
        searching = [f"--{name.replace('_', '-')}={value}" for name, value in SEARCH.items()]
        runs: list[tuple[str, dict[str, Any], list[str]]] = [
            ("click", CLICK, [f"--prompts={prompts}", "--save=masks,embeddings"]),
            ("search", SEARCH, [*searching, "--save=masks", f"--embeddings={scratch}/click"]),
        ]
        for name, request, more in runs:
            command = [options.binary, "run", f"--images={options.images}", f"--out={scratch}/{name}", *flags, *more]
            subprocess.run(command, check=True, capture_output=True)
            for photo, known in answers.items():
                saved = Path(scratch, name, "masks", photo.name + ".json").read_bytes()
                known.append((json.dumps({"image": photo.name, **request}).encode(), saved))
    return answers


def put_under_load(options: argparse.Namespace, flags: list[str]) -> bool:
    answers = answers_of_run(options, flags)
    with serving(options.binary, flags) as address:
        watcher = Client(address)
        routes = {photo: "/v1/embeddings/" + watcher.post("/v1/embeddings", photo.read_bytes())["id"] for photo in answers}
        watcher.connection.close()  # it would be idle for too long
        end = time.monotonic() + options.seconds

        def work(seed: int) -> Counter[str]:
            client, rng, seen = Client(address), random.Random(seed), Counter[str]()

            def ask(kind: str, route: str, body: bytes, is_right: Callable[[bytes], bool]) -> bytes | None:
                status, text = client.send("POST", route, body)
                outcome = "429" if status == 429 else "right" if status == 200 and is_right(text) else f"WRONG {status}"
                seen[f"{kind} {outcome}"] += 1
                if status == 429:
                    time.sleep(rng.uniform(0.1, 0.5))
                return text if status == 200 else None

            while time.monotonic() < end:
                photo = rng.choice(list(answers))
                kind = rng.choices(["click", "search", "upload"], [8, 1, 1])[0]
                request, saved = answers[photo][kind == "search"]
                if kind != "upload":
                    ask(kind, routes[photo] + "/masks", request, saved.__eq__)
                elif made := ask(kind, "/v1/embeddings", photo.read_bytes(), lambda text: "id" in json.loads(text)):
                    ask("click", f"/v1/embeddings/{json.loads(made)['id']}/masks", request, saved.__eq__)
            return seen

        with ThreadPoolExecutor(options.clients) as pool:
            seen = sum(pool.map(work, range(options.clients)), Counter[str]())
        peak, planned = watcher.metric("peak_memory_bytes"), watcher.metric("planned_memory_bytes")
    for outcome, count in sorted(seen.items()):
        print(f"{outcome}: {count}")
    print(f"peak {peak / 2**20:.0f} MiB of {planned / 2**20:.0f} MiB planned")
    return 0 < peak <= planned and seen["click right"] > 0 and not any("WRONG" in outcome for outcome in seen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags, such as --model, go to sambatch.")
    parser.add_argument("check", choices=["clicks", "load"])
    parser.add_argument("binary", type=Path)
    parser.add_argument("--images", type=Path, default=PHOTOS, help="a folder of images, each at least 256 x 256")
    parser.add_argument("--clicks", type=int, default=50)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=120)
    options, flags = parser.parse_known_args()
    options.binary = options.binary.resolve()
    check = time_clicks if options.check == "clicks" else put_under_load
    if not check(options, flags):
        sys.exit("the check failed")


if __name__ == "__main__":
    main()
