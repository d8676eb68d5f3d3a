#!/usr/bin/env python3
"""Checks that the next tool reads what sambatch writes: ultralytics, pycocotools, Datumaro and Label Studio's converter.

It draws small data sets in which each class has a colour of its own, and runs a sambatch binary on them with the tiny model.
The tools' requirements conflict, so each may be in another Python. Nothing is downloaded, and nothing is reported to anyone.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

MODEL = Path(__file__).resolve().parent.parent / "examples/tiny/tiny_sam.pth"
COLOURS = {"red: box": (220, 30, 30), "grün": (30, 200, 30), "no": (30, 30, 220)}
CLASSES = list(COLOURS)
SPLITS = {"train": range(0, 4), "val": range(4, 6), "test": range(6, 8)}
WIDTH, HEIGHT = 320, 240
# Each image has a small and a large object, as [left, top, width, height].
BOXES = [(20, 20, 70, 60), (170, 100, 120, 110)]
# This leaves the small object an empty mask.
SHRINKING = -40
YOLO_LAYOUTS = {"roboflow": "{split}/{kind}", "ultralytics": "{kind}/{split}"}
TURNED = [f"{orientation}-{form}.{form}" for orientation in range(1, 9) for form in ("jpg", "png", "webp", "tif")]


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what}: got {got}, and not {want}")


def classes_in(number: int) -> list[str]:
    return [CLASSES[(number + place) % len(CLASSES)] for place in range(len(BOXES))]


def count_classes(numbers: range) -> Counter[str]:
    return Counter(name for number in numbers for name in classes_in(number))


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def draw(file: Path, number: int, orientation: int = 1) -> None:
    from PIL import Image

    image, exif = Image.new("RGB", (WIDTH, HEIGHT), (200, 200, 200)), Image.Exif()
    for name, (left, top, width, height) in zip(classes_in(number), BOXES, strict=True):
        image.paste(COLOURS[name], (left, top, left + width, top + height))
    exif[0x0112] = orientation
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, exif=exif)


def yolo_lines(number: int) -> str:
    return "".join(
        f"{CLASSES.index(name)} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
        for name, (x, y, w, h) in zip(classes_in(number), BOXES, strict=True)
    )


def make_yolo(root: Path, layout: str) -> None:
    index: dict[str, Any] = {"names": CLASSES}
    for split, numbers in SPLITS.items():
        index[split] = layout.format(split=split, kind="images")
        for number in numbers:
            draw(root / index[split] / f"{number}.jpg", number)
            write(root / layout.format(split=split, kind="labels") / f"{number}.txt", yolo_lines(number))
    write(root / "data.yaml", json.dumps(index))


def make_coco(root: Path) -> None:
    """Categories count from 0, and each file's ids start again, as exports have them. Each file has one crowd."""
    for split, numbers in SPLITS.items():
        crowd = {"size": [HEIGHT, WIDTH], "counts": [0, 4 * HEIGHT, (WIDTH - 4) * HEIGHT]}
        images, annotations = [], [{"image_id": 0, "category_id": 0, "iscrowd": 1, "bbox": (0, 0, 4, HEIGHT)}]
        annotations[0]["segmentation"] = crowd
        for image_id, number in enumerate(numbers):
            draw(root / "images" / split / f"{number}.jpg", number)
            images.append({"id": image_id, "file_name": f"{number}.jpg", "width": WIDTH, "height": HEIGHT})
            for name, box in zip(classes_in(number), BOXES, strict=True):
                annotations.append({"image_id": image_id, "category_id": CLASSES.index(name), "iscrowd": 0, "bbox": box})
        data = {
            "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
            "images": images,
            "annotations": [{"id": number, **annotation} for number, annotation in enumerate(annotations)],
        }
        write(root / "annotations" / f"instances_{split}.json", json.dumps(data))


def make_outputs(binary: Path, work: Path) -> None:
    def run(name: str, *arguments: object) -> None:
        command = [binary, "run", "--device=cpu", "--model", MODEL, "--out", work / "out" / name, *arguments]
        subprocess.run([str(word) for word in command], check=True)

    for name, layout in YOLO_LAYOUTS.items():
        make_yolo(work / name, layout)
        form = "polygon" if name == "roboflow" else "rle"
        run(name, "--dataset", work / name / "data.yaml", "--save=yolo,coco", "--coco-segmentation", form)
    make_coco(work / "coco")
    run("coco", "--dataset", work / "coco", "--save=coco", "--coco-segmentation=polygon", f"--grow={SHRINKING}")

    for name in TURNED:
        draw(work / "turned/images" / name, 0, orientation=int(name[0]))
        write((work / "turned/labels" / name).with_suffix(".txt"), yolo_lines(0))
    write(work / "turned/labels/classes.txt", "\n".join(CLASSES))
    run("turned", "--images", work / "turned/images", "--prompts", work / "turned/labels", "--save=yolo", "--exif=ignore")

    results = [{"image_id": 0, "category_id": 1, "bbox": box, "score": 0.5} for box in BOXES]
    write(work / "results.json", json.dumps(results))
    run("results", "--images", work / "coco/images/train", "--prompts", work / "results.json", "--save=coco")


def check_yolo_split(index: Path, split: str, want: dict[str, list[str]]) -> None:
    """Each label must lie on its class's colour, in the picture as ultralytics loads it."""
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset

    data = check_det_dataset(str(index), autodownload=False)
    expect(f"the names in {index}", list(data["names"].values()), CLASSES)
    loaded, got = YOLODataset(data[split], data=data, task="segment", augment=False, imgsz=WIDTH), {}
    for place, label in enumerate(loaded.labels):
        file, pixels = Path(label["im_file"]).name, loaded.load_image(place)[0]
        got[file] = [CLASSES[int(number)] for number in label["cls"][:, 0]]
        expect(f"the polygons of {file}", len(label["segments"]), len(got[file]))
        for name, (x, y, _, _) in zip(got[file], label["bboxes"], strict=True):
            blue_green_red = pixels[int(y * pixels.shape[0]), int(x * pixels.shape[1])].astype(int)
            expect(f"{name} is on its object in {file}", bool(abs(blue_green_red[::-1] - COLOURS[name]).max() < 30), True)
    expect(f"{split} of {index}", got, want)


def check_ultralytics(out: Path) -> None:
    (out / "settings").mkdir()
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(out / "settings"))
    import matplotlib
    from ultralytics import YOLO, settings
    from ultralytics.utils import USER_CONFIG_DIR

    # Every switch is for telemetry or for a service that logs runs.
    settings.update({key: False for key, value in settings.items() if value is True})
    # It would download these fonts even when told that it is offline.
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        shutil.copy(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", USER_CONFIG_DIR / font)

    for name in YOLO_LAYOUTS:
        for split, numbers in SPLITS.items():
            check_yolo_split(out / name / "yolo/data.yaml", split, {f"{n}.jpg": classes_in(n) for n in numbers})
    check_yolo_split(out / "turned/yolo/data.yaml", "train", {name: classes_in(0) for name in TURNED})

    model, index = YOLO("yolo11n-seg.yaml"), str(out / "roboflow/yolo/data.yaml")
    quick = {"epochs": 1, "imgsz": 64, "batch": 2, "workers": 0, "device": "cpu", "plots": False}
    model.train(data=index, pretrained=False, amp=False, project=str(out / "training"), **quick)
    expect("the trained classes", list(model.names.values()), CLASSES)
    for split, loader in (("train", model.trainer.train_loader), ("val", model.trainer.test_loader)):
        expect(f"the {split} images", sorted(int(Path(file).stem) for file in loader.dataset.im_files), list(SPLITS[split]))


def coco_files(out: Path, names: list[str]) -> dict[Path, Counter[str]]:
    """Returns each file with how many annotations each class should have in it."""
    files: dict[Path, Counter[str]] = {}
    for name in names:
        crowds = Counter(CLASSES[:1] if name == "coco" else [])
        splits = {split: count_classes(numbers) + crowds for split, numbers in SPLITS.items()}
        files |= {out / name / f"coco/annotations/instances_{split}.json": counts for split, counts in splits.items()}
        files[out / name / "coco.json"] = sum(splits.values(), Counter())
    return files


def check_pycocotools(out: Path) -> None:
    from pycocotools.coco import COCO

    for file, want in coco_files(out, [*YOLO_LAYOUTS, "coco"]).items():
        coco = COCO(file)
        expect(f"the classes in {file}", Counter(coco.cats[a["category_id"]]["name"] for a in coco.anns.values()), want)
        objects = [a for a in coco.anns.values() if not a["iscrowd"]]
        for a in objects:
            # A polygon straightens the steps of its mask's edge.
            slack = a["area"] * 0.01 if isinstance(a["segmentation"], list) else 0
            expect(f"the area of {a['id']} in {file} fits", abs(int(coco.annToMask(a).sum()) - a["area"]) <= slack, True)
        expect(f"{file} has an empty mask", any(a["area"] == 0 for a in objects), file.is_relative_to(out / "coco"))

    truth = COCO(out / "coco/coco/annotations/instances_train.json")
    results = truth.loadRes(str(out / "results/coco/segm_results.json"))
    want_areas = [a["area"] for a in json.loads((out / "results/coco.json").read_text())]
    expect("the results' areas", [int(a["area"]) for a in results.anns.values()], want_areas)


def check_datumaro(out: Path) -> None:
    import datumaro

    for name in [*YOLO_LAYOUTS, "coco"]:
        dataset = datumaro.Dataset.import_from(str(out / name / "coco"), "coco_instances")
        labels = [label.name for label in dataset.categories()[datumaro.AnnotationType.label]]
        expect(f"the classes of {name}", labels, CLASSES)
        got = {}
        for item in dataset:
            expect(f"the image {item.id} of {name}", item.media.data.shape, (HEIGHT, WIDTH, 3))
            shapes = [a for a in item.annotations if a.type.name in ("polygon", "mask") and not a.attributes["is_crowd"]]
            by_id = {a.id: None if a.label is None else labels[a.label] for a in shapes}
            got[item.subset, item.id] = [by_id[number] for number in sorted(by_id)]
        expect(f"the items of {name}", got, {(s, str(n)): classes_in(n) for s, numbers in SPLITS.items() for n in numbers})


def check_label_studio(out: Path) -> None:
    from label_studio_sdk.converter.imports.coco import convert_coco_to_ls

    for file, want in coco_files(out, ["roboflow", "coco"]).items():
        convert_coco_to_ls(str(file), str(out / "tasks.json"))
        tasks = json.loads((out / "tasks.json").read_text())
        values = [result["value"] for task in tasks for result in task["annotations"][0]["result"]]
        expect(f"the boxes of {file}", Counter(name for value in values for name in value.get("rectanglelabels", [])), want)
        polygons = Counter(name for value in values for name in value.get("polygonlabels", []))
        expect(f"the objects of {file} without a polygon", want - polygons, Counter())


CHECKS = {
    "ultralytics": check_ultralytics,
    "pycocotools": check_pycocotools,
    "datumaro": check_datumaro,
    "label-studio": check_label_studio,
}


def main() -> None:
    if sys.argv[1:2] == ["--inside"]:  # how this script calls itself in a tool's Python
        CHECKS[sys.argv[2]](Path(sys.argv[3]))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    for tool in CHECKS:
        parser.add_argument(f"--{tool}", dest=tool, metavar="PYTHON", default=sys.executable, help=f"a Python with {tool}")
    arguments = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as work:
        make_outputs(arguments["binary"].resolve(), Path(work))
        statuses = {
            tool: subprocess.run([arguments[tool], __file__, "--inside", tool, Path(work) / "out"]).returncode
            for tool in CHECKS
        }
    for tool, status in statuses.items():
        print(f"{tool}: {'FAILED' if status else 'passed'}")
    sys.exit(any(statuses.values()))


if __name__ == "__main__":
    main()
