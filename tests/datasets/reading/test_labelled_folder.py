import json

import numpy as np
import pytest

from station.datasets.class_names import class_name
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.domain.errors import InputError
from station.recipe.loading import find_recipe
from station.sim.parts.rendered_set import RenderedSet
from station.system.image_folders import read_parts_file
from tests.labels import (
    BOX,
    EMPTY,
    MASK,
    PHOTO,
    coco,
    labelme,
    labels_of,
    marks_of,
    mask,
    photo,
    read,
    shape,
    voc,
    write,
    yolo,
)

PIT, BOXED = labelme(shape()), {"bbox": BOX}

# The task, each photograph with its label, and the other files.
LAYOUTS = {
    "class folders in splits": (
        "classification",
        {"train/OK/1.png": "good", "train/Not OK/1.png": "not_ok", "Validation/Blow Hole/1.JPG": "blow_hole"},
        {},
    ),
    "verdicts in lots": (
        "classification",
        {"lot 1/良品/1.png": "good", "lot 2/NG/划痕/1.png": "划痕", "lot 2/NG/part7/1.png": "ng", "lot 3/1.png": None},
        {},
    ),
    "a shared word": ("classification", {"Cap_Free/1.png": "good", "Cap_Dent/Imgs/1.png": "dent"}, {}),
    "a view": ("classification", {"ok_front/1.png": "good", "def_front/1.png": "defective"}, {}),
    "no good class": ("classification", {"set/cap_dent/1.png": "cap_dent", "set/cap_pit/1.png": "cap_pit"}, {}),
    "good alone": ("anomaly", {"train/good/1.png": "good", "train/good/2.png": "good"}, {}),
    "flat": ("anomaly", {"1.png": None, "1.jpg": None, "box_label.png": None}, {}),
    "one folder": ("anomaly", {"housing/1.png": None}, {}),
    "days": ("anomaly", {"2024-05-01/1.png": None, "2024-05-02/1.png": None}, {}),
    "parts": (
        "segmentation",
        {"p01/0.jpg": "defect", "p02/0.jpg": "good", "p03/0.jpg": None},
        {"p01/0_label.png": MASK, "p02/0_label.png": EMPTY},
    ),
    "folders that are no classes": (
        "segmentation",
        {"early/0.jpg": "defect", "early/1.jpg": "good", "late/0.jpg": "good"},
        {"early/0.png": MASK, "early/1.png": EMPTY, "late/0.png": EMPTY},
    ),
    "one class of masks": ("segmentation", {"Deep Pit/a.png": "deep_pit"}, {"Deep Pit/a_mask.png": MASK}),
    "masks in each class": (
        "segmentation",
        {"pit/images/1.png": "pit", "dent/images/1.png": "dent", "good/images/1.png": "good"},
        {"pit/masks/1.png": MASK, "dent/masks/1.png": MASK},
    ),
    "a folder of masks for each class": (
        "segmentation",
        {"images/1.png": "pit", "images/2.png": "dent"},
        {"masks/pit/1.png": MASK, "masks/dent/1.png": EMPTY, "masks/dent/2.png": MASK},
    ),
    "masks in a folder of any name": ("segmentation", {"images/1.png": "defect"}, {"Fehler/1.png": MASK}),
    "folders of any name": (
        "boxes",
        {"Bilder/1.jpg": "pit", "Bilder/2.jpg": "pit", "Bilder/3.jpg": None},
        {"Fehler/1.xml": voc(), "Fehler/2.xml": voc()},
    ),
    "images and masks in the name": (
        "segmentation",
        {"train_images/1.png": "defect", "test_images/1.png": "good"},
        {"train_masks/1.png": MASK, "test_masks/1.png": EMPTY},
    ),
    "mvtec": (
        "segmentation",
        {"train/good/0.png": "good", "test/good/0.png": "good", "test/cut/0.png": "cut", "test/hole/0.png": "hole"},
        {"ground_truth/cut/0_mask.png": MASK, "ground_truth/hole/0_mask.png": MASK, "license.txt": "All rights"},
    ),
    "a labelme export": (
        "segmentation",
        {"a_json/img.png": "pit"},
        {
            "a_json/label.png": mask((BOX, 1)),
            "a_json/label_viz.png": PHOTO,
            "a_json/label_names.txt": "_background_\npit",
        },
    ),
    "roboflow yolo": (
        "boxes",
        {"train/images/a.rf.1.jpg": "dent", "valid/images/a.rf.1.jpg": "good", "test/images/a.rf.1.jpg": None},
        {"train/labels/a.rf.1.txt": yolo(1), "valid/labels/a.rf.1.txt": "", "data.yaml": "names: ['pit', 'dent']"},
    ),
    "yolo without names": (
        "boxes",
        {"images/train/a.jpg": "class_3", "images/val/a.jpg": "class_0"},
        {"labels/train/a.txt": yolo(3), "labels/val/a.txt": yolo(), "train.txt": "images/train/a.jpg"},
    ),
    "roboflow coco": (
        "boxes",
        {"train/a.jpg": "pit", "valid/a.jpg": "good", "valid/b.jpg": None},
        {"train/_annotations.coco.json": coco(["a.jpg"], BOXED), "valid/_annotations.coco.json": coco(["a.jpg"])},
    ),
    "coco": (
        "boxes",
        {"train2017/a.jpg": "pit", "val2017/a.jpg": "good"},
        {"annotations/instances_train2017.json": coco(["a.jpg"], BOXED), "annotations/val2017.json": coco(["a.jpg"])},
    ),
    "coco with folders": (
        "boxes",
        {"images/early/a.jpg": "pit", "images/late/a.jpg": "good"},
        {"export/all.json": coco(["early\\a.jpg", "C:\\x\\late\\a.jpg"], BOXED)},
    ),
    "voc": (
        "boxes",
        {"VOC2007/JPEGImages/a.jpg": "pit"},
        {"VOC2007/Annotations/a.xml": voc(), "VOC2007/ImageSets/Main/a.txt": "a 1"},
    ),
    "namesakes": (
        "segmentation",
        {"early/a.jpg": "pit", "late/a.jpg": None, "late/b.jpg": None, "late/b.png": "pit"},
        {"early/a.json": PIT, "late/b.json": PIT | {"imagePath": "b.png"}},
    ),
    "a stale name inside": (
        "segmentation",
        {"图片/a.jpg": None, "图片/b.jpg": "pit"},
        {"标注/b.json": PIT | {"imagePath": "..\\图片\\a.jpg"}},
    ),
    "spellings": (
        "boxes",
        {"a.jpg": "blow_hole", "b.jpg": "blow_hole", "c.jpg": "blow_hole"},
        {"a.xml": voc("Blow  Hole"), "b.xml": voc("blow hole "), "c.xml": voc("BlowHole")},
    ),
    "parts.csv": (
        "segmentation",
        {"x/a.jpg": "good", "x/b.jpg": "deep_pit", "c.jpg": None},
        {
            "Parts.CSV": "sep=;\nfile;label\nx\\A.JPG;OK\nx/b.jpg;Deep Pit\nc.jpg;\n",
            "x/b.png": MASK,
            "unlisted.jpg": PHOTO,
            "unlisted.json": "{",
            "gone.json": PIT,
        },
    ),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_layouts(tmp_path, case):
    task, labels, files = LAYOUTS[case]
    labelled = read(tmp_path, dict.fromkeys(labels, PHOTO) | files)
    assert (labels_of(labelled), labelled.task, labelled.images) == (labels, task, len(labels))


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"early/a.json": PIT, "late/a.jpg": PHOTO}, "a.json: its image a.* is missing"),
        ({"val/labels/a.txt": yolo(), "train/images/a.jpg": PHOTO, "val/images/b.jpg": PHOTO}, "is missing"),
        ({"a.json": PIT, "b.json": PIT, "b.jpg": PHOTO, "old/a.jpg": PHOTO}, "a.json: its image"),
        ({"labels/a.json": PIT, "early/a.jpg": PHOTO, "late/a.jpg": PHOTO}, "could belong to"),
        ({"a.jpg": PHOTO, "a.png": MASK, "b.png": MASK}, "b.png: its image"),
        ({"a.jpg": PHOTO, "a.json": PIT, "b.json": labelme(imagePath="a.jpg")}, "labelled differently"),
        ({"good/a.jpg": PHOTO, "good/a.png": MASK}, "labelled good, but"),
        ({"a.jpg": PHOTO, "a.json": PIT, "parts.csv": "file,label\na.jpg,good"}, "labelled good, but"),
        ({"ok/c.jpg": PHOTO, "drawn/a.jpg": PHOTO, "drawn/a.json": PIT, "drawn/b.jpg": PHOTO}, "but has no mask"),
        ({"a.jpg": PHOTO, "parts.csv": "file\na.jpg\nb.jpg"}, "lists b.jpg, which is missing"),
        ({"good/a.png": photo(), "pit/b.bmp": photo()}, "the same pixels"),
        ({"dent/a.png": photo(), "pit/b.png": photo().astype(np.uint16) * 257}, "the same pixels"),
        ({"a.jpg": PHOTO, "a_defect.jpg": MASK}, "Call it a_mask.jpg"),
        ({"good/a.jpg": b"text"}, "not an image"),
    ],
)
def test_problems(tmp_path, files, problem):
    (found,) = read(tmp_path, files).problems
    assert problem in found


def test_every_problem_is_listed_in_one_pass(tmp_path):
    files = {"a.jpg": b"", "b.jpg": PHOTO, "b.json": labelme(shape(""), shape(), shape(points=[])), "c.xml": voc()}
    assert len(read(tmp_path, files).problems) == 4


def test_the_user_decides_on_unlabelled_images(tmp_path):
    write(tmp_path, {"a.jpg": PHOTO, "a.json": PIT, "b.jpg": PHOTO})
    with pytest.raises(InputError, match=r"no label \(1 file\): .*b\.jpg\. Give --unlabelled good"):
        read_labelled_folder(tmp_path).require_clean()
    for answer, labels in (("good", ["pit", "good"]), ("skip", ["pit"])):
        labelled = read_labelled_folder(tmp_path, unlabelled=answer)
        labelled.require_clean()
        assert [sample.label for sample in labelled.samples] == labels


def test_a_part_s_folder_is_no_class_however_its_accents_are_stored(tmp_path):
    files = {"Ge\u0301rard/a.png": PHOTO, "Zoe\u0308/b.png": PHOTO}
    table = "file,part\nG\u00e9rard/a.png,G\u00e9rard\nZo\u00eb/b.png,Zo\u00eb"
    assert list(labels_of(read(tmp_path, files | {"parts.csv": table})).values()) == [None, None]


def test_a_folder_that_is_itself_called_good(tmp_path):
    assert labels_of(read(tmp_path / "OK", {"a.jpg": PHOTO})) == {"a.jpg": "good"}


@pytest.mark.parametrize(
    ("root", "labels"),
    [
        ("set", {"normal/good": "good", "normal/crack": "crack", "dark/dent": "dent", "normal": None}),
        ("set", {"pass_1/good": "good", "pass_2/crack": "crack", "pass_2/x7": None, "pass_2/NG": "ng"}),
        ("set", {"OK": "good", "OK/crack": None, "OK/lot7/smear": None, "OK/crack2": None, "OK/class_1": None}),
        ("set", {"OK": "good", "NG/normal": None, "NG/severe": "severe"}),
        ("set", {"defects/good": "good", "defects/crack": "crack"}),
        ("set", {"scratch_normal": "scratch_normal", "scratch_deep": "scratch_deep"}),
        ("free", {"burr": "burr", "burr_free": "good"}),
        ("free", {"burr": None, "2024-05-01": "good"}),
        ("good", dict.fromkeys(["Monday", "lot B/kos01", "part_a/images", "night shift"], "good")),
        ("set", dict.fromkeys(["good/May/3", "good/batch-c", "good/SN0042/front", "good/周一"], "good")),
        ("set", {"accept": "good", "Accepted": "good", "reject": "reject", "lead_free": "lead_free"}),
        ("set", {"OK图": "good", "NG图": "ng图", "NG图/划痕": "划痕"}),
    ],
)
def test_only_a_folder_that_clearly_says_good_is_good(tmp_path, root, labels):
    expected = {f"{folder}/a.png": label for folder, label in labels.items()}
    labelled = read(tmp_path / root, dict.fromkeys(expected, PHOTO))
    assert labels_of(labelled) == expected
    assert any("is not clear" in note for note in labelled.notes) == (None in labels.values())


def test_classes_without_a_good_one_are_noted(tmp_path):
    classes, note = read(tmp_path, {"fine/a.png": PHOTO, "pit/a.png": PHOTO}).notes
    assert "No class is good" in note and classes.endswith("classes of defects: fine")
    assert read(tmp_path, {"ok/a.png": PHOTO}).notes == [classes]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("_annotations.csv", "filename,class\nb0.jpg,pit\n", "names b0.jpg"),
        ("list.csv", 'Bild;Fehler\r\n"D:\\x\\B0.JPG";Loch'.encode("utf-16"), "names b0.jpg"),
        ("train.csv", "id,class\nb0,pit\n", "names b0.jpg"),
        ("createml.json", [{"image": "b0.jpg", "annotations": []}], "names b0.jpg"),
        ("b0_defect.png", MASK, "Call it b0_mask.png"),
        ("defect-b0.png", MASK, "looks like a mask of b0.jpg"),
    ],
)
@pytest.mark.parametrize("table", [{}, {"parts.csv": "file,part\nb0.jpg,1"}])
def test_labels_that_are_not_read_hold_back_unlabelled_good(tmp_path, name, content, cause, table):
    labelled = read(tmp_path, {"b0.jpg": PHOTO, name: content, **table}, unlabelled="good")
    (problem,) = labelled.problems
    assert problem.startswith(str(tmp_path / name))
    assert cause in problem
    assert labelled.samples == []


def test_files_that_label_nothing_are_no_problem(tmp_path):
    files = {"1.png": PHOTO, "1_dark.png": PHOTO, "12.png": EMPTY, "log.csv": "hour,degrees\n1,20"}
    labelled = read(tmp_path, files, unlabelled="good")
    assert list(labels_of(labelled).values()) == ["good"] * 3
    assert "are skipped" in labelled.notes[0]


def test_what_parts_csv_overrules_or_leaves_out_is_noted(tmp_path):
    files = dict.fromkeys(["ok/a.jpg", "NG/b.jpg", "NG/c.jpg", "NG/d.jpg", "NG/e.jpg"], PHOTO) | {"NG/e_mask.png": MASK}
    labelled = read(tmp_path, files | {"parts.csv": "file,label\nok/a.jpg,good\nNG/b.jpg,good\nNG/c.jpg,ok"})
    assert list(labels_of(labelled).values()) == ["good"] * 3
    overruled, unlisted = labelled.notes
    assert "parts.csv lists them as good (2 files)" in overruled
    assert unlisted.startswith("2 images are not listed in parts.csv")


def test_12_bits_in_16_are_read_and_noted_if_another_image_uses_more(tmp_path):
    twelve = np.minimum(photo().astype(np.uint16) * 17, 4095)
    files = {"good/a.png": twelve, "good/b.tif": np.dstack([twelve // 4] * 3), "good/c.png": photo() // 32}
    labelled = read(tmp_path, files)
    assert (labelled.problems, labelled.notes) == ([], [])
    assert labelled.samples[0].read().mean() == pytest.approx(twelve.mean() / 16, rel=0.01)
    labelled = read(tmp_path, {"good/d.png": twelve + 1})
    assert labelled.problems == []
    assert "4095 is taken as its white (2 files)" in labelled.notes[0]


def test_only_a_bare_good_word_drops_a_mark_and_a_note_names_it(tmp_path):
    names = {"a": "pass 2", "b": "OK side", "c": "ok2", "d": "Pass", "e": "background"}
    files = {f"{stem}.json": labelme(shape(name)) for stem, name in names.items()} | {"f.xml": voc("pass 2")}
    labelled = read(tmp_path, files | {f"{stem}.jpg": PHOTO for stem in "abcdef"})
    assert list(labels_of(labelled).values()) == ["pass_2", "ok_side", "ok2", "good", "good", "pass_2"]
    assert all(f"A mark called {name} does not count" in " ".join(labelled.notes) for name in ("pass", "background"))


def test_masks_that_are_all_empty_make_no_image_good(tmp_path):
    files = {"a.jpg": PHOTO, "a_mask.jpg": EMPTY}
    labelled = read(tmp_path / "set", files, unlabelled="good")
    assert (labelled.samples, len(labelled.problems)) == ([], 1)
    assert "every mask is empty" in labelled.problems[0]
    assert labels_of(read(tmp_path / "good", files)) == {"a.jpg": "good"}
    exported = {"b.jpg": PHOTO, "b.json": PIT, "b_mask.png": MASK}
    assert labels_of(read(tmp_path / "set", exported)) == {"a.jpg": "good", "b.jpg": "pit"}


def test_an_empty_mask_leaves_a_defective_image_defective(tmp_path):
    labelled = read(
        tmp_path, {"pit/a.jpg": PHOTO, "pit/a.png": EMPTY, "pit/b.jpg": PHOTO, "pit/b.png": MASK, "ok/c.jpg": PHOTO}
    )
    assert labels_of(labelled) == {"ok/c.jpg": "good", "pit/a.jpg": "pit", "pit/b.jpg": "pit"}
    assert "nothing marked" in labelled.notes[0]


def test_each_patch_of_a_mask_is_one_defect(tmp_path):
    labelled = read(tmp_path, {"a.jpg": PHOTO, "a.png": mask((BOX, 255), ((40, 30, 2, 2), 255), ((42, 32, 2, 2), 255))})
    assert marks_of(labelled) == [("defect", BOX), ("defect", (40, 30, 4, 4))]
    assert labelled.classes == {"defect": 2}


@pytest.mark.parametrize(
    "name", ["not_ok", "NOK", "Not Good", "no good", "n.i.O.", "ok?", "ok_but_dented", "不合格", "不良"]
)
def test_a_name_that_only_holds_a_good_word_is_not_good(name):
    assert class_name(name) != "good"


def test_rendered_parts_read_as_written(tmp_path):
    list(RenderedSet.of(find_recipe("valve-spool")).write(tmp_path, 2))
    good, bad = read_labelled_folder(tmp_path).samples
    assert (good.good, good.part, good.rendered) == (True, "spool00000", True)
    assert {mark.kind for mark in bad.marks} == {bad.label} != {"good"}


def test_a_link_back_up_is_not_followed(tmp_path):
    write(tmp_path, {"set/good/a.jpg": PHOTO, "other/b.jpg": PHOTO})
    (tmp_path / "set/up").symlink_to(tmp_path)
    assert labels_of(read_labelled_folder(tmp_path / "set")) == {"good/a.jpg": "good"}


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("magnetic-tile", "segmentation"),
        ("commutator", "segmentation"),
        ("ball-screw", "segmentation"),
        ("steel-boxes", "boxes"),
        ("steel-masks", "segmentation"),
        ("casting", "classification"),
    ],
)
def test_public_sets_need_no_parts_file_for_their_labels(tiles, tmp_path, name, task):
    source = tiles.parent / name
    rows = read_parts_file(source)
    stems = {image.stem for image in list(rows)[:: len(rows) // 25]} if name != "commutator" else {"Part2"}
    for file in source.rglob("*.*"):
        if file.stem.removesuffix("_label") in stems:
            (link := tmp_path / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
    labelled = read_labelled_folder(tmp_path, unlabelled="good")
    expected = {
        image.relative_to(source).as_posix(): row["label"] for image, row in rows.items() if image.stem in stems
    }
    found = {file: "crack" if label == "defect" else label for file, label in labels_of(labelled).items()}
    if task == "boxes":
        # An image's main class is the one that covers most of it, which need not be the one it was filed under.
        assert all(
            expected[sample.image.relative_to(tmp_path).as_posix()] in sample.kinds for sample in labelled.samples
        )
        found = {file: expected[file] for file in found}
    assert (found, labelled.task) == (expected, task)


@pytest.mark.parametrize(
    ("name", "size", "task", "defects"),
    [
        ("labelme/noversion_2017_imagedata.json", None, "segmentation", 4),
        ("labelme/v4.5.6_bsdata_pitting.json", None, "segmentation", 2),
        ("labelme/v3.5.0_primitives.json", (560, 450), "segmentation", 7),
        ("labelme/v5.7.0_primitives_mask.json", (560, 450), "segmentation", 8),
        ("labelme/v4.0.0_group_ids.json", (500, 338), "instances", 3),
        ("labelme/v4.0.0_rectangles.json", (500, 338), "boxes", 2),
        ("labelme/xanylabeling_instances.json", (1440, 810), "segmentation", 2),
        ("labelme/flags_only_classification.json", (640, 480), "classification", 1),
        ("coco/cvat_rle.json", None, "instances", 117),
        ("coco/labelme2coco.json", None, "instances", 12),
        ("voc/labelme2voc.xml", (500, 338), "boxes", 2),
        ("voc/neu_det_scratches_99.xml", (200, 200), "boxes", 1),
        ("yolo/cr7_boxes.txt", (640, 480), "boxes", 2),
        ("yolo/roboflow_polygon_in_box_set.txt", (300, 300), "instances", 1),
        ("yolo/roboflow_empty_ok_part.txt", (300, 300), "anomaly", 0),
    ],
)
def test_files_from_the_tools(tiles, tmp_path, name, size, task, defects):
    source = tiles.parent / "annotations" / name
    sizes = {f"{source.stem}.bmp": size} if size else {}
    if name.startswith("coco"):
        sizes = {
            each["file_name"]: (each["width"], each["height"]) for each in json.loads(source.read_bytes())["images"]
        }
    files = {file: photo(file, *size) for file, size in sizes.items()}
    labelled = read(tmp_path, {source.name: source.read_bytes(), **files})
    assert (labelled.problems, labelled.unlabelled, labelled.images) == ([], [], len(sizes) or 1)
    assert (labelled.task, sum(labelled.classes.values())) == (task, defects)


@pytest.mark.parametrize(("only_sorted", "task"), [(3, "segmentation"), (4, "classification")])
def test_sorted_and_outlined_images_mix(tmp_path, only_sorted, task):
    files = {"good/a.jpg": PHOTO, "pit/b.jpg": PHOTO, "pit/b.json": PIT, "pit/c.jpg": PHOTO}
    labelled = read(tmp_path, files | {f"dent/d{n}.jpg": PHOTO for n in range(only_sorted - 1)})

    assert not labelled.problems and labelled.task == task
    assert labelled.classes == {"dent": only_sorted - 1, "pit": 2}
    assert any("nothing marked" in note for note in labelled.notes)
