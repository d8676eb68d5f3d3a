"""Time the start of a run on a COCO file of train2017's size, and on a tenth of it. Needs Linux, and 1 GB of disk.

python scripts/large_coco.py ./sambatch
"""

import argparse
import json
import os
import random
import struct
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

IMAGES, ANNOTATIONS, CLASSES = 118_000, 860_000, 80
WIDTH, HEIGHT = 640, 480
MODEL = Path(__file__).parent.parent / "examples" / "tiny" / "tiny_sam.pth"


def black_png() -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 0, 0, 0, 0)
    rows = zlib.compress(bytes((WIDTH + 1) * HEIGHT))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def write_images(folder: Path, count: int) -> None:
    """Most of the files are hard links, of which a file system allows only so many to one file."""
    folder.mkdir()
    for number in range(count):
        path = folder / f"{number:012}.png"
        if number % 1000 == 0:
            path.write_bytes(black_png())
        else:
            path.hardlink_to(folder / f"{number - number % 1000:012}.png")


def image_entry(number: int) -> dict[str, object]:
    name = f"{number:012}.png"
    return {
        "license": 1,
        "file_name": name,
        "coco_url": f"http://images.example.org/train2017/{name}",
        "height": HEIGHT,
        "width": WIDTH,
        "date_captured": "2013-11-14 16:28:13",
        "id": number,
    }


def random_shape(rng: random.Random) -> str:
    """Returns the fields of an annotation that give its polygon, area and box."""
    left, top = round(rng.uniform(0, 400), 2), round(rng.uniform(0, 300), 2)
    width, height = round(rng.uniform(10, 200), 2), round(rng.uniform(10, 150), 2)
    corners = [(left + rng.random() * width, top + rng.random() * height) for _ in range(rng.randint(6, 47))]
    polygon = ",".join(f"{x:.2f},{y:.2f}" for x, y in corners)
    return f'"segmentation": [[{polygon}]],"area": {width * height / 3},"bbox": [{left},{top},{width},{height}]'


def write_coco(path: Path, images: int, annotations: int) -> None:
    """As in train2017, all is on one line, the annotations are in no order, and two boxes are flat."""
    rng = random.Random(0)
    shapes = [random_shape(rng) for _ in range(5000)]
    flat = '"segmentation": [[9,9,20,9,15,9]],"area": 0.0,"bbox": [9,9,11,0.0]'
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps([image_entry(number) for number in range(images)])},"annotations": [')
        for number in range(annotations):
            shape = flat if number in (annotations // 3, annotations // 2) else rng.choice(shapes)
            ids = f'"image_id": {rng.randrange(images)},"category_id": {rng.randint(1, CLASSES)},"id": {number}'
            file.write(f'{"," if number else ""}{{{shape},"iscrowd": 0,{ids}}}')
        categories = [{"id": number + 1, "name": f"class {number + 1}"} for number in range(CLASSES)]
        file.write(f'],"categories": {json.dumps(categories)}}}')


def time_start(program: str, folder: Path) -> str:
    """Runs until the first image's masks are saved."""
    command = [program, "run", "--device", "cpu", "--model", str(MODEL), "--save", "coco", "--out", str(folder / "out")]
    command += ["--images", str(folder / "images"), "--prompts", str(folder / "coco.json")]
    start = time.monotonic()
    with subprocess.Popen(command) as run:
        while not any((folder / "out" / "masks").glob("*.json")):
            if run.poll() is not None:
                raise SystemExit(f"the run ended with status {run.returncode} before its first mask")
            time.sleep(0.05)
        seconds = time.monotonic() - start
        run.kill()
        usage = os.wait4(run.pid, 0)[2]
    return f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU time, a peak of {usage.ru_maxrss >> 10} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    program = parser.parse_args().program
    for divisor in (10, 1):
        images, annotations = IMAGES // divisor, ANNOTATIONS // divisor
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_images(folder / "images", images)
            write_coco(folder / "coco.json", images, annotations)
            megabytes = (folder / "coco.json").stat().st_size / 1e6
            print(
                f"{images} images, {annotations} annotations, {megabytes:.0f} MB: {time_start(program, folder)}", flush=True
            )


if __name__ == "__main__":
    main()
