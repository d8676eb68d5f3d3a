#!/usr/bin/env python3
"""Packs make_images.py's files, and some rarer forms, into the archive that the image tests read."""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from make_images import Case, deepen, draw_picture, encode, exif, stored


def more_cases(picture: Image.Image) -> Iterator[Case]:
    def tiff(samples: np.ndarray, **options: Any) -> bytes:
        file = io.BytesIO()
        tifffile.imwrite(file, samples, **options)
        return file.getvalue()

    grey, packed = picture.convert("L"), {"compression": "zlib", "predictor": True}
    yield "tiled.tif", tiff(np.asarray(picture), tile=(32, 48), **packed), picture
    yield "tiled_float.tif", tiff(np.asarray(grey, np.float32) / 7 - 3, tile=(64, 64), compression="zlib"), grey
    yield "float_predictor.tif", encode(grey.convert("F"), "TIFF", compression="tiff_lzw", tiffinfo={317: 3}), grey
    yield "big_endian_16.tif", tiff(deepen(picture, 16), byteorder=">", bigtiff=True, rowsperstrip=9, **packed), picture
    yield "signed.tif", tiff(np.asarray(grey, np.int16) * 9 - 1000), grey
    yield "white_is_zero.tif", tiff(255 - np.asarray(grey), photometric="miniswhite"), grey
    yield "group3.tif", encode(grey.convert("1"), "TIFF", compression="group3"), grey.convert("1")
    yield "lossy_ycbcr.tif", encode(picture.convert("YCbCr"), "TIFF", compression="jpeg", quality=95), picture
    yield "lossy_turned.avif", encode(stored(picture, 6), "AVIF", quality=95, exif=exif(6)), picture
    yield "lossy.heic", encode(picture, "HEIF", quality=95), picture


def main() -> None:
    pillow_heif.register_heif_opener()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, Path(__file__).with_name("make_images.py"), folder], check=True)
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).glob("*/*")}
    for name, data, expected in more_cases(draw_picture()):
        files[f"more/{name}"], files[f"expected/{name}.png"] = data, encode(expected.convert("RGB"), "PNG")
    # Equal files become links, since most share their expected picture.
    first_names: dict[bytes, str] = {}
    with tarfile.open("testdata/images.tar.gz", "w:gz") as archive:
        for name, data in sorted(files.items()):
            member = tarfile.TarInfo(name)
            if first_names.setdefault(data, name) != name:
                member.type, member.linkname = tarfile.LNKTYPE, first_names[data]
            else:
                member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main()
