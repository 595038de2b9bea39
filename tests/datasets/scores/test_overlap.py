import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from station.datasets.sample import MarkedDefect
from station.datasets.scores.overlap import BACKGROUND, AveragePrecisionAccumulator, PixelIouAccumulator

KINDS = ["pit", "burr", "crack"]


def test_pixels_are_pooled_and_a_wrong_class_counts_twice():
    tally = PixelIouAccumulator()
    tally.add((10, 10), [MarkedDefect("pit", (0, 0, 4, 4))], [MarkedDefect("pit", (2, 0, 4, 4))])
    tally.add((10, 10), [MarkedDefect("pit", (0, 0, 2, 2))], [MarkedDefect("burr", (0, 0, 2, 2))])
    assert tally.by_class() == {BACKGROUND: 172 / 188, "burr": 0, "pit": 8 / 28}
    pit, burr = tally.agreement()["pit"], tally.agreement()["burr"]
    assert (pit.precision, pit.recall, burr.precision, burr.recall) == (8 / 16, 8 / 20, 0, None)


def test_precision_and_recall_of_defects_leave_out_faint_findings():
    tally, pits = AveragePrecisionAccumulator(), [MarkedDefect("pit", (x, 0, 4, 4)) for x in (0, 10, 20, 30, 40)]
    tally.add(pits[:4], [(0.9, pits[0]), (0.6, pits[4]), (0.2, pits[1]), (0.7, MarkedDefect("burr", (0, 0, 4, 4)))])
    pit, burr = tally.agreement(0.5)["pit"], tally.agreement(0.5)["burr"]
    assert (pit.precision, pit.recall, burr.precision, burr.recall) == (1 / 2, 1 / 4, 0, None)


def some_mark(random, masks, near=None):
    box = np.add(near.box, random.integers(-3, 4, 4)).clip(1) if near else random.integers(6, 24, 4)
    kind = near.kind if near and random.random() < 0.8 else str(random.choice(KINDS))
    return MarkedDefect(kind, tuple(box.tolist()), random.random(box[:1:-1]) < 0.9 if masks else None)


def as_coco(images):
    annotations = []
    for image, marks in enumerate(images):
        for score, mark in marks:
            layer = np.zeros((64, 64), np.uint8, order="F")
            mark.paint(layer, 1)
            shape = {"bbox": list(mark.box), "segmentation": rle.encode(layer), "area": 1, "iscrowd": 0}
            names = {"id": len(annotations) + 1, "image_id": image, "category_id": KINDS.index(mark.kind)}
            annotations.append({**shape, **names, "score": score})
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n, "width": 64, "height": 64} for n in range(len(images))],
        "categories": [{"id": n} for n in range(len(KINDS))],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["bbox", "segm"])
def test_average_precision_is_cocos(shape, seed):
    random, masks, tally = np.random.default_rng(seed), shape == "segm", AveragePrecisionAccumulator()
    labelled = [[some_mark(random, masks) for _ in range(random.integers(5))] for _ in range(25)]
    found = [
        [(round(random.random(), 1), some_mark(random, masks, near)) for near in [*marks, *marks[1:], None]]
        for marks in labelled
    ]
    for marks, findings in zip(labelled, found, strict=True):
        tally.add(marks, findings)
    peer = COCOeval(as_coco([[(1, mark) for mark in marks] for marks in labelled]), as_coco(found), shape)
    peer.evaluate()
    peer.accumulate()
    expected = peer.eval["precision"][0, :, :, 0, -1].mean(0)
    assert expected.min() > 0.02
    assert tally.by_class() == pytest.approx(dict(zip(KINDS, expected, strict=True)))
