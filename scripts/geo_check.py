#!/usr/bin/env python3
"""Checks that GDAL, through rasterio, puts sambatch's GeoJSON and label TIFF exactly on their source rasters.

Each raster gets GeoJSON prompts in its own coordinates. With --fixtures, it writes the small files of the Go tests instead.
"""

import argparse
import csv
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import tifffile
from affine import Affine
from PIL import Image
from pycocotools import mask as coco_mask
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.features import rasterize
from shapely import affinity
from shapely.geometry import Point, box, mapping, shape
from shapely.validation import explain_validity

from runs import run_sambatch, saved_masks

TINY = Path(__file__).parent.parent / "examples" / "tiny"
NORTH_UP = Affine(0.5, 0, 500_000, 0, -0.25, 4_650_000)
ROTATED = Affine.translation(500_100, 4_650_000) * Affine.rotation(30) * Affine.scale(0.3, -0.3)
ALBERS = "+proj=aea +lat_0=41 +lon_0=-91 +lat_1=33 +lat_2=48 +x_0=100 +y_0=200 +datum=WGS84 +units=m"


@dataclass(frozen=True)
class Raster:
    name: str
    system: str
    transform: Affine
    area_unit: str = "m2"
    pixel_is_point: bool = False
    # Whether the GeoJSON can name the system.
    is_named: bool = True

    def write(self, folder: Path, pixels: np.ndarray) -> Path:
        path = folder / f"{self.name}.tif"
        with create(path, pixels, crs=self.system, transform=self.transform) as file:
            file.update_tags(AREA_OR_POINT="Point" if self.pixel_is_point else "Area")
        return path


RASTERS = [
    Raster("north_up", "EPSG:32633", NORTH_UP),
    Raster("rotated", "EPSG:32633", ROTATED),
    Raster("point", "EPSG:32633", NORTH_UP, pixel_is_point=True),
    Raster("rotated_point", "EPSG:32633", ROTATED, pixel_is_point=True),
    Raster("south_up", "EPSG:2263", Affine(2, 0, 990_000, 0, 2, 200_000), area_unit="us-ft2"),
    Raster("degrees", "EPSG:4326", Affine(1e-6, 0, 15.25, 0, -1e-6, 42.5), area_unit=""),
    Raster("web_mercator", "EPSG:3857", NORTH_UP, area_unit=""),
    Raster("albers", ALBERS, NORTH_UP),
    Raster("lambert", ALBERS.replace("aea", "lcc").replace("WGS84", "NAD83"), NORTH_UP),
    Raster("azimuthal", "+proj=laea +lat_0=50 +lon_0=11 +x_0=7 +y_0=9 +datum=WGS84 +units=m", NORTH_UP),
    Raster("transverse", "+proj=tmerc +lat_0=1 +lon_0=14 +k=0.9999 +x_0=7 +y_0=9 +a=6378000 +rf=298 +units=m", NORTH_UP),
    Raster("sinusoidal", "+proj=sinu +lon_0=0 +R=6371007.181 +units=m", NORTH_UP),
    Raster("unnamed", "+proj=cass +lat_0=10 +lon_0=20 +datum=WGS84 +units=m", NORTH_UP, is_named=False),
]
# Left, top, right and bottom, and a click. They are in pixels.
BOXES = [(20, 30, 140, 170), (100, 90, 290, 280), (230, 10, 300, 60)]
CLICK = (200.5, 150.5)


def create(path: Path, pixels: np.ndarray, **place: Any) -> Any:
    height, width, bands = pixels.shape
    file = rasterio.open(path, "w", "GTiff", width, height, bands, dtype="uint8", compress="deflate", **place)
    file.write(pixels.transpose(2, 0, 1))
    return file


def scene(width: int, height: int) -> np.ndarray:
    return np.asarray(Image.open(TINY / "scenes" / "scene0000.png").convert("RGB").resize((width, height)))


def write_prompts(path: Path, raster: Raster) -> None:
    geometries = [box(*corners) for corners in BOXES] + [Point(CLICK)]
    features = [
        {
            "type": "Feature",
            "properties": {"id": 100 + number, "class": "tree"},
            "geometry": mapping(affinity.affine_transform(geometry, raster.transform.to_shapely())),
        }
        for number, geometry in enumerate(geometries)
    ]
    collection: dict[str, Any] = {"type": "FeatureCollection", "features": features}
    if raster.system.startswith("EPSG:"):
        collection["crs"] = {"type": "name", "properties": {"name": raster.system}}
    path.write_text(json.dumps(collection))


def require(holds: object, fault: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {fault}")


def check_geojson(out: Path, raster: Raster, source: Any, masks: dict[int, np.ndarray], tolerance: float) -> None:
    collection = json.loads((out / "geojson" / f"{raster.name}.tif.geojson").read_text())
    system = CRS.from_user_input(collection["crs"]["properties"]["name"])
    is_same = system == source.crs or system.to_dict() == source.crs.to_dict()
    require(is_same == raster.is_named, f"{raster.name}: the GeoJSON is in {system}, and the raster in {source.crs}")
    by_id = {feature["properties"]["id"]: shape(feature["geometry"]) for feature in collection["features"]}
    require(by_id and set(by_id) == {id for id in masks if masks[id].any()}, f"{raster.name}: features {list(by_id)}")
    for id, geometry in by_id.items():
        what = f"{raster.name}, feature {id}"
        require(geometry.is_valid, f"{what}: {explain_validity(geometry)}")
        for polygon in getattr(geometry, "geoms", [geometry]):
            require(polygon.exterior.is_ccw and not any(hole.is_ccw for hole in polygon.interiors), f"{what}: winding")
        if tolerance > 0:
            continue
        burnt = rasterize([geometry], out_shape=source.shape, transform=source.transform)
        require(np.array_equal(burnt, masks[id]), f"{what} covers other pixels than its mask")
        # Burning alone would miss a shift of less than half a pixel.
        in_pixels = affinity.affine_transform(geometry, (~source.transform).to_shapely())
        rows, columns = np.nonzero(masks[id])
        bounds = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        require(np.allclose(in_pixels.bounds, bounds, rtol=0, atol=1e-6), f"{what} is off the pixels' corners")


def check_labels(out: Path, raster: Raster, source: Any, masks: dict[int, np.ndarray]) -> None:
    wanted = np.zeros(source.shape, np.uint32)
    for id in sorted(masks, key=lambda id: -int(masks[id].sum())):
        wanted[masks[id] > 0] = id
    path = out / "labeltiff" / f"{raster.name}.tif.tif"
    with rasterio.open(path) as labels:
        require(labels.transform == source.transform and labels.crs == source.crs, f"{raster.name}: the labels' place")
        require(labels.dtypes == ("uint32",) and np.array_equal(labels.read(1), wanted), f"{raster.name}: the labels")
    require(np.array_equal(tifffile.imread(path), wanted), f"{raster.name}: the labels, as tifffile reads them")


def check_table(out: Path, raster: Raster) -> None:
    with (out / "table.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["image"] == f"{raster.name}.tif"]
    require(rows, f"{raster.name} is not in the table")
    for row in rows:
        wanted = int(row["area"]) * abs(raster.transform.determinant)
        is_right = math.isclose(float(row["physical_area"]), wanted) if raster.area_unit else not row["physical_area"]
        require(is_right and row["area_unit"] == raster.area_unit, f"{raster.name}: {row}")


def check_run(out: Path, images: Path, is_prompted: bool, tolerance: float) -> int:
    """Returns the number of masks."""
    count = 0
    for raster in RASTERS:
        stored = saved_masks(out, f"{raster.name}.tif")
        if is_prompted:
            given = [{"box": list(corners)} for corners in BOXES] + [{"points": [list(CLICK)], "labels": [1]}]
            require([mask["prompt"] for mask in stored] == given, f"{raster.name}: the prompts moved")
        masks = {mask["id"]: coco_mask.decode(mask["segmentation"]) for mask in stored}
        with rasterio.open(images / f"{raster.name}.tif") as source:
            check_geojson(out, raster, source, masks, tolerance)
            check_labels(out, raster, source, masks)
        check_table(out, raster)
        count += len(masks)
    return count


def check(binary: Path, folder: Path) -> None:
    images, prompts = folder / "images", folder / "prompts"
    images.mkdir()
    prompts.mkdir()
    for raster in RASTERS:
        raster.write(images, scene(420, 300))
        write_prompts(prompts / f"{raster.name}.geojson", raster)
    # Without thresholds, the search keeps ragged masks that are full of holes and specks.
    ragged = {"points_per_side": 2, "pred_iou_thresh": 0, "stability_score_thresh": 0}
    runs: list[tuple[str, dict[str, Any]]] = [
        ("whole", {"prompts": prompts}),
        ("tiled", {"prompts": prompts, "tile": 256}),
        ("automatic", ragged),
        ("automatic", ragged | {"simplify": 3}),
    ]
    for name, flags in runs:
        out = run_sambatch(
            binary, folder / name, images=images, model=TINY / "tiny_sam.pth", save="geojson,labeltiff,table", **flags
        )
        count = check_run(out, images, "prompts" in flags, flags.get("simplify", 0))
        print(f"{name} ({', '.join(flags)}): {count} masks on {len(RASTERS)} rasters pass")


def write_fixtures(folder: Path) -> None:
    """Writes rasters of one small picture, and GDAL's reading of their transforms."""
    folder.mkdir(exist_ok=True)
    pixels = scene(48, 40)[:, :, :1] & 0xE0
    transforms = {}
    for raster in RASTERS:
        with rasterio.open(raster.write(folder, pixels)) as file:
            transforms[raster.name] = file.transform.to_gdal()
    (folder / "transforms.json").write_text(json.dumps(transforms) + "\n")
    points = [GroundControlPoint(row, column, *(NORTH_UP * (column, row))) for row, column in [(0, 0), (0, 9), (9, 0)]]
    create(folder / "control_points.tif", pixels, crs="EPSG:32633", gcps=points).close()
    grey = pixels[:, :, 0]
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite(folder / "ome.tif", grey, compression="zlib", ome=True, bigtiff=True, byteorder=">", metadata=sizes)
    tifffile.imwrite(
        folder / "imagej.tif", grey, compression="zlib", imagej=True, resolution=(4, 2), metadata={"unit": "um"}
    )
    tifffile.imwrite(folder / "printed.tif", grey, compression="zlib", resolution=(300, 300))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--binary", type=Path, help="the sambatch to check")
    choice.add_argument("--fixtures", type=Path, help="internal/geo/testdata")
    arguments = parser.parse_args()
    if arguments.fixtures:
        write_fixtures(arguments.fixtures)
        return
    print(f"rasterio {rasterio.__version__}, GDAL {rasterio.__gdal_version__}")
    with tempfile.TemporaryDirectory() as folder:
        check(arguments.binary, Path(folder))


if __name__ == "__main__":
    main()
