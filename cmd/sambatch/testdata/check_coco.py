"""Opens COCO output with pycocotools: check_coco.py STRINGS LISTS POLYGONS RESULTS, all from the same boxes."""

import sys

from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

strings, lists, polygons = (COCO(path) for path in sys.argv[1:4])
objects = [a for a in strings.anns.values() if not a["iscrowd"]]
assert len(objects) >= 9
for ours in objects:
    rle = strings.annToRLE(ours)
    assert mask.area(rle) == ours["area"] > 0
    assert mask.toBbox(rle).tolist() == ours["bbox"]
    assert (lists.annToMask(lists.anns[ours["id"]]) == mask.decode(rle)).all()
    iou = mask.iou([polygons.annToRLE(polygons.anns[ours["id"]])], [rle], [0]).item()
    assert iou >= 0.97, iou

evaluation = COCOeval(strings, strings.loadRes(sys.argv[4]), "segm")
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
assert evaluation.stats[0] > 0.999
