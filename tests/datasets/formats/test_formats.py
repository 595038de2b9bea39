import base64
import contextlib
import io
import json
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle

from station.datasets.formats.annotation import errors_located_at
from station.datasets.formats.coco import read_coco
from station.datasets.formats.labelme import read_labelme
from station.domain.errors import InputError
from tests.labels import (
    BOX,
    HEIGHT,
    MASK,
    PHOTO,
    SQUARE,
    WIDTH,
    coco,
    labelme,
    labels_of,
    marks_of,
    mask,
    photo,
    read,
    shape,
    voc,
    yolo,
)

OTHER = (40, 30, 8, 8)
FLAT = np.ravel(SQUARE).tolist()
YOLO_SQUARE = "0 " + " ".join(map(str, np.ravel(np.divide(SQUARE, (WIDTH, HEIGHT)))))


def embedded(pixels):
    return base64.b64encode(cv2.imencode(".png", pixels)[1]).decode()


def runs_of(pixels):
    flat = np.r_[0, pixels.T.ravel() > 0]
    edges = np.r_[0, np.flatnonzero(np.diff(flat)), pixels.size]
    return {"size": pixels.shape, "counts": np.diff(edges).tolist()}


def compressed(pixels):
    encoded = rle.encode(np.asfortranarray(pixels > 0))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def with_palette(indices, colours):
    image = Image.fromarray(indices).convert("P")
    image.putpalette([*colours, *[0] * (765 - len(colours)), 224, 224, 192])
    return image


ONE_DEFECT = {
    "labelme polygon": ("segmentation", {"a.json": labelme(shape(" PIT "))}),
    "labelme of 2017": ("segmentation", {"a.json": {"shapes": [{"label": "pit", "points": SQUARE}]}}),
    "labelme with a BOM": ("segmentation", {"A.JSON": "\ufeff" + json.dumps(labelme(shape()))}),
    "labelme in UTF-16": ("segmentation", {"a.json": json.dumps(labelme(shape())).encode("utf-16")}),
    "labelme renamed": ("segmentation", {"labels/x.json": labelme(shape(), imagePath="..\\a.jpg")}),
    "labelme rectangle": ("boxes", {"a.json": labelme(shape("pit", [[30, 20], [10, 8]], "rectangle"))}),
    "labelme rectangle of 4": ("boxes", {"a.json": labelme(shape(shape_type="rectangle"))}),
    "labelme rotation": ("segmentation", {"a.json": labelme(shape(shape_type="rotation"))}),
    "labelme mask": (
        "segmentation",
        {"a.json": labelme(shape("pit", [[10.4, 8], [29, 19]], "mask", mask=embedded(np.ones((12, 20), np.uint8))))},
    ),
    "labelme group": (
        "instances",
        {"a.json": labelme(shape("pit", SQUARE[:3], group_id=0), shape("Pit", [SQUARE[0], *SQUARE[2:]], group_id=0))},
    ),
    "labelme and what is no defect": (
        "segmentation",
        {"a.json": labelme(shape(), shape("OK"), shape("_background_"), shape("__ignore__"), flags={"seen": True})},
    ),
    "coco box": ("boxes", {"set.json": coco(["a.jpg"], {"bbox": BOX, "segmentation": []})}),
    "coco polygon": ("instances", {"set.json": coco(["D:\\lot 7\\a.JPG"], {"segmentation": [FLAT]})}),
    "coco runs": ("instances", {"set.json": coco(["a.jpg"], {"segmentation": runs_of(MASK), "iscrowd": 1})}),
    "coco compressed": ("instances", {"set.json": coco(["a.jpg"], {"segmentation": compressed(MASK)})}),
    "coco turned": (
        "instances",
        {"x.json": coco(["a.jpg"], {"bbox": [14, 4, 12, 20], "attributes": {"rotation": 90}})},
    ),
    "voc": ("boxes", {"a.xml": voc()}),
    "voc with a BOM and no size": ("boxes", {"a.XML": "\ufeff" + voc(width=0)}),
    "voc turned": (
        "segmentation",
        {"a.xml": voc(body="<robndbox><cx>20</cx><cy>14</cy><w>12</w><h>20</h><angle>1.5708</angle></robndbox>")},
    ),
    "voc turned by cvat": (
        "segmentation",
        {
            "a.xml": voc(
                body="<bndbox><xmin>14</xmin><ymin>4</ymin><xmax>26</xmax><ymax>24</ymax></bndbox>"
                "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
            )
        },
    ),
    "voc with points": (
        "segmentation",
        {"a.xml": voc(body=f"<polygon>{''.join(f'<pt><x>{x}</x><y>{y}</y></pt>' for x, y in SQUARE)}</polygon>")},
    ),
    "coco with stray points": (
        "instances",
        {"set.json": coco(["a.jpg"], {"segmentation": [[50, 40], FLAT, [], [44, 20, 46, 20]]})},
    ),
    "coco with only stray points": ("boxes", {"set.json": coco(["a.jpg"], {"segmentation": [[9, 9]], "bbox": BOX})}),
    "yolo box": ("boxes", {"a.txt": "\ufeff" + yolo(1) + "\r\n", "classes.txt": "dent\r\nPit\r\n"}),
    "yolo polygon": ("instances", {"a.txt": YOLO_SQUARE, "data.yaml": "train: D:/x\nnames:\n  0: pit\n"}),
    "labelme and its export": ("segmentation", {"a.json": labelme(shape()), "a.xml": voc(), "a.png": MASK}),
    "a mask named by a box": ("segmentation", {"a.xml": voc(), "a.png": MASK}),
}


@pytest.mark.parametrize("case", ONE_DEFECT)
def test_every_format_gives_the_same_defect(tmp_path, case):
    task, files = ONE_DEFECT[case]
    labelled = read(tmp_path, {"a.jpg": PHOTO, "Thumbs.db": b"\0", "README.txt": "Lot 7", "._a.jpg": b"", **files})
    assert (marks_of(labelled), labelled.task, labelled.images) == ([("pit", BOX)], task, 1)
    layer = np.zeros_like(MASK)
    labelled.samples[0].marks[0].paint(layer, 255)
    assert (layer == MASK).all()


def test_lines_points_and_circles_have_an_area(tmp_path):
    shapes = [
        shape("circle", [[20, 20], [26, 28]], "circle"),
        shape("line", [[10, 40], [50, 40]], "line"),
        shape("point", [[63, 0]], "point"),
        shape("hair", [[5, 5], [5, 25], [5.1, 15]]),
    ]
    assert marks_of(read(tmp_path, {"a.jpg": PHOTO, "a.json": labelme(*shapes)})) == [
        ("circle", (10, 10, 21, 21)),
        ("hair", (5, 5, 1, 20)),
        ("line", (5, 35, 51, 11)),
        ("point", (58, 0, 6, 6)),
    ]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (labelme(), "good"),
        (labelme(shape("OK")), "good"),
        (labelme(flags={"ok": True, "dent": False}), "good"),
        (labelme(flags={"ok": False, "Dent": True}), "dent"),
        (labelme(flags={"ok": False, "dent": False}), None),
    ],
)
def test_a_labelme_file_without_defects(tmp_path, content, label):
    assert labels_of(read(tmp_path, {"a.jpg": PHOTO, "a.json": content})) == {"a.jpg": label}


@pytest.mark.parametrize("content", [labelme(shape("__ignore__")), labelme(flags={"__ignore__": True})])
def test_an_image_marked_only_to_be_ignored_is_not_good(tmp_path, content):
    labelled = read(tmp_path, {"a.jpg": PHOTO, "a.json": content}, unlabelled="good")
    assert labelled.samples == []
    assert "left out" in labelled.notes[0]


def test_the_embedded_image_stands_in_for_a_missing_one(tmp_path):
    (sample,) = read(tmp_path, {"a.json": labelme(shape(), imagePath="a.png", imageData=embedded(photo()))}).samples
    assert sample.label == "pit"
    assert (sample.read() == photo()).all()


def test_labels_refer_to_the_picture_as_shown(tmp_path):
    exif, turned = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo())).save(turned, "JPEG", exif=exif)
    files = {"a.jpg": turned.getvalue(), "a.png": MASK, "b.jpg": turned.getvalue(), "b.xml": voc("defect")}
    assert marks_of(read(tmp_path, files)) == [("defect", BOX)] * 2
    (problem,) = read(tmp_path, {"b.xml": voc(width=HEIGHT).replace("<height>48", "<height>64")}).problems
    assert "EXIF" in problem


SOFT = cv2.GaussianBlur(MASK, (0, 0), 1)
TWO = mask((BOX, 1), (OTHER, 2))
RED, GREEN = (0, 0, 128), (0, 128, 0)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", MASK),
        ("a_mask.PNG", mask((BOX, 1))),
        ("a_label.bmp", MASK),
        ("a_mask.jpg", MASK),
        ("a.png", SOFT),
        ("a.png", mask(((9, 7, 22, 14), 100), (BOX, 255))),
        ("a.png", mask((BOX, 1), dtype=np.uint16)),
        ("a.png", mask((BOX, (1, 1, 1)), dtype=np.uint16)),
        ("a.png", SOFT.astype(np.uint16) * 257),
        ("a_gt.tif", mask((BOX, 65535), dtype=np.uint16)),
        ("a_gt.tif", mask((BOX, 1), dtype=np.float32)),
        ("a.png", mask((BOX, RED))),
        ("a.png", np.dstack([SOFT * 0, SOFT * 0, SOFT])),
        ("a.png", mask((BOX, (0, 0, 0, 255)))),
        ("a.png", Image.fromarray(MASK > 0)),
        ("a.png", with_palette(mask(((9, 7, 22, 14), 255), (BOX, 1)), [0, 0, 0, 128, 0, 0])),
    ],
)
def test_masks_as_tools_save_them(tmp_path, name, pixels):
    labelled = read(tmp_path, {"a.jpg": PHOTO, name: pixels, "b.jpg": PHOTO, "b_mask.png": MASK})
    assert (marks_of(labelled), labelled.images) == ([("defect", BOX)] * 2, 2)


@pytest.mark.parametrize(
    ("pixels", "class_list", "kinds"),
    [
        (TWO, {}, ["class_1", "class_2"]),
        (mask((BOX, 100), (OTHER, 200)), {}, ["class_100", "class_200"]),
        (mask((BOX, GREEN), (OTHER, RED)), {}, ["class_008000", "class_800000"]),
        (TWO, {"classes.txt": "dent\npit"}, ["dent", "pit"]),
        (TWO, {"_classes.csv": "Pixel Value, Class\n0, background\n1, dent\n2, pit"}, ["dent", "pit"]),
        (
            with_palette(TWO, [0, 0, 0, 128, 0, 0, 0, 128, 0]),
            {"labels.txt": "__ignore__\n_background_\ndent\npit"},
            ["dent", "pit"],
        ),
        (
            mask((BOX, GREEN), (OTHER, RED)),
            {"labelmap.txt": "# label:color\nbackground:0,0,0::\npit:128,0,0::\ndent:0,128,0::"},
            ["dent", "pit"],
        ),
    ],
)
def test_masks_of_several_classes(tmp_path, pixels, class_list, kinds):
    files = {
        "JPEGImages/a.jpg": PHOTO,
        "SegmentationClass/a.png": pixels,
        "SegmentationObject/a.png": TWO,
        **class_list,
    }
    assert marks_of(read(tmp_path, files)) == list(zip(kinds, (BOX, OTHER), strict=True))


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><annotation>&b;</annotation>'
SHORT = compressed(MASK) | {"counts": compressed(MASK)["counts"][:-3] + "0"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", "", "not valid JSON"),
        ("a.json", "[" * 100_000, "nested deeper"),
        pytest.param("a.json", "[" + "[]," * 5_000_000 + "0]", "5,000,000 lists and objects", id="many lists"),
        ("a.json", '{"shapes": [], "x": "划痕"}'.encode("gbk"), "UTF-8"),
        ("a.json", {"regions": []}, "not Labelme"),
        ("a.json", {"imagePath": "a.jpg"}, "shapes: This key is missing"),
        ("a.json", labelme(shape(shape_type="cuboid")), "cuboid"),
        ("a.json", labelme(shape(points=SQUARE[:2])), "needs 3"),
        ("a.json", labelme(shape(points=[[1, 1]] * 100_001)), "100,000 points"),
        ("a.json", labelme(*[{}] * 10_001), "10,000 shapes"),
        ("a.json", labelme(*[shape(points=[[0, 0], [64, 0], [64, 48]])] * 110), "100 times"),
        ("a.json", labelme(shape(points=[[1, 1], [9, 9], [float("nan"), 1]])), "points[2][0]"),
        ("a.json", labelme(shape(points=np.add(SQUARE, 100).tolist())), "outside the image"),
        ("a.json", labelme(shape(" ")), "not a name"),
        ("a.json", labelme(shape("\x1b[2J")), "not a name"),
        ("a.json", labelme(shape(shape_type="mask", mask="AAAA")), "not an image"),
        ("a.json", labelme(imageWidth=65), "65x48 px, but a.jpg is 64x48"),
        ("a.json", labelme(shape(), flags={"ok": True}), "labelled good"),
        ("set.json", [{"image_id": 1, "score": 0.5}], "predictions"),
        ("set.json", coco(["a.jpg"], {"bbox": BOX, "category_id": 7}), "category_id"),
        ("set.json", coco(["a.jpg"], {}), "no bbox"),
        ("set.json", coco(["a.jpg"], {"segmentation": [FLAT[:-1]]}), "without its y"),
        ("set.json", coco(["a.jpg"], {"segmentation": SHORT}), "do not add up"),
        ("set.json", coco(["a.jpg"], {"segmentation": runs_of(MASK) | {"counts": [5, 5]}}), "do not add up"),
        ("set.json", coco(["a.jpg"], {"segmentation": runs_of(MASK.T)}), "48x64 px"),
        ("set.json", {"images": [0] * 500_001}, "500,000 images"),
        ("set.json", coco(["b.jpg"]), "b.jpg is missing"),
        ("set.json", coco(["a.jpg"], {"bbox": BOX, "image_id": 9}), "image_id"),
        ("a.xml", voc()[:-5], "not valid XML"),
        ("a.xml", BOMB, "entities"),
        ("a.xml", voc(body=""), "xmin is missing"),
        ("a.xml", voc().replace("20.0", "20,0"), "not a number"),
        ("a.xml", voc(width=640), "640x48"),
        ("a.txt", "0 20 14 20 12", "from 0 to 1"),
        ("a.txt", "0 0,5 0,5 0,1 0,1", "line 1"),
        ("a.txt", yolo() + "0 0.5 0.5 0.1 0.1 0.93", "line 2"),
        ("a.txt", "0 0.5 0.5 nan 0.1", "from 0 to 1"),
        ("a.txt", yolo(-1), "not the number of a class"),
        ("b.txt", yolo(), "is missing"),
        ("a.png", MASK[:40], "64x40 px, but its image is 64x48"),
        ("a.png", cv2.imencode(".png", MASK)[1].tobytes()[:70], "truncated"),
        ("a.png", 255 - MASK, "seems to be inverted"),
        ("a_mask.jpg", mask((BOX, 1)), "too faint"),
        ("a_mask.png", PHOTO, "looks like a photograph"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_file_and_is_never_good(tmp_path, name, content, cause):
    labelled = read(tmp_path, {"a.jpg": PHOTO, name: content}, unlabelled="good")
    (problem,) = labelled.problems
    assert cause in problem
    assert str(tmp_path / name) in problem
    assert not any(sample.good for sample in labelled.samples)
    with pytest.raises(InputError):
        labelled.require_clean()


def test_a_label_file_too_large_for_the_memory_is_a_problem(tmp_path, monkeypatch):
    files = {"a.jpg": PHOTO, "a.json": labelme()}
    monkeypatch.setattr(json, "loads", Mock(side_effect=MemoryError))
    (problem,) = read(tmp_path, files).problems
    assert "a.json: the file needs more memory than is free" in problem


def test_a_class_number_must_be_among_the_names(tmp_path):
    (problem,) = read(tmp_path, {"a.jpg": PHOTO, "a.txt": yolo(2), "data.yml": "names: [pit, dent]"}).problems
    assert "a.txt: line 1: 2 is not the number of a class" in problem


@given(arrays(bool, (7, 5)).filter(np.any), st.sampled_from([runs_of, compressed]))
def test_run_lengths_give_their_mask_back(tmp_path_factory, pixels, encode):
    content = coco(["a.jpg"], {"segmentation": encode(pixels)})
    content["images"][0] |= {"width": 5, "height": 7}
    path = tmp_path_factory.getbasetemp()
    (mark,) = read_coco(path, content)[0].draw(path, (5, 7))
    layer = np.zeros_like(pixels)
    mark.paint(layer, True)
    assert (layer == pixels).all()


NUMBERS = st.integers(-20, 90) | st.floats()
ANYTHING = st.recursive(st.none() | NUMBERS | st.text(max_size=4), lambda inner: st.lists(inner, max_size=4))
POINTS = st.lists(st.lists(st.integers(-20, 90) | st.floats(-1e7, 1e7), min_size=2, max_size=2), max_size=5)
FORMS = st.sampled_from(["polygon", "rectangle", "circle", "line", "point", "mask"])
RUNS = st.fixed_dictionaries({"size": st.just([HEIGHT, WIDTH]), "counts": st.text("0123PQo_O@", max_size=9) | ANYTHING})


@given(FORMS, POINTS | ANYTHING, RUNS | ANYTHING, st.lists(NUMBERS, min_size=4, max_size=4))
def test_any_shape_is_refused_or_lies_inside_the_image(tmp_path_factory, form, points, outline, box):
    path = tmp_path_factory.getbasetemp()
    with errors_located_at(path):
        annotations = [
            read_labelme(path, labelme(shape("pit", points, form))),
            *read_coco(path, coco(["a.jpg"], {"segmentation": outline, "bbox": box})),
        ]
    for annotation in annotations:
        with contextlib.suppress(InputError):
            (mark,) = annotation.draw(path, (WIDTH, HEIGHT))
            assert min(mark.box[:2]) >= 0
            assert MASK[mark.window].shape == mark.box[:1:-1] != (0, 0)
            assert mark.mask is None or (mark.mask.shape == mark.box[:1:-1] and mark.mask.any())


def test_a_blurred_mask_is_a_mask_and_a_dark_copy_is_a_photograph(tmp_path):
    dark = photo() * (MASK > 0)
    files = {"a.jpg": PHOTO, "a.png": cv2.GaussianBlur(MASK, (0, 0), 4), "b.bmp": dark, "b.png": dark}
    assert labels_of(read(tmp_path, files)) == {"a.jpg": "defect", "b.bmp": None, "b.png": None}
