"""No column, attribute, table or folder is ignored, or becomes a class, without a word."""

import pytest
from hypothesis import given, strategies as st

from station.datasets.reading.listing import FolderListing
from station.datasets.reading.messages import ReadingMessages
from station.datasets.reading.unsupported_files import check_unread_files
from tests.labels import BOX, EMPTY, MASK, PHOTO, coco, labelme, labels_of, read, shape, voc, yolo

SORTED = {"good/a1.jpg": PHOTO, "good/a2.jpg": PHOTO, "bad/a3.jpg": PHOTO}
CORNERS = "<bndbox><xmin>10</xmin><ymin>8</ymin><xmax>30</xmax><ymax>20</ymax></bndbox>"


@pytest.mark.parametrize("folder", ["", "good/"])
def test_labels_in_a_column_of_another_name_are_a_problem(tmp_path, folder):
    table = f"file,part,Class\n{folder}a.png,1,good\n{folder}b.png,2,crack"
    labelled = read(tmp_path, {f"{folder}a.png": PHOTO, f"{folder}b.png": PHOTO, "parts.csv": table}, unlabelled="good")
    (problem,) = labelled.problems
    assert "not read (class)" in problem and "call it label" in problem
    assert read(tmp_path, {"parts.csv": table.replace("Class", "label")}).classes == {"crack": 1}


def test_two_label_columns_are_a_problem(tmp_path):
    (problem,) = read(tmp_path, {"a.jpg": PHOTO, "parts.csv": "file,label,Label\na.jpg,crack,good"}).problems
    assert "Two columns are called 'label'" in problem


def test_a_table_that_agrees_with_the_folders_is_only_noted(tmp_path):
    files = dict.fromkeys(["Images/Normal/0.JPG", "Images/Normal/1.JPG", "Images/Anomaly/0.JPG"], PHOTO)
    rows = ["image,label,mask", "cap/Images/Normal/0.JPG,normal,", "cap/Images/Normal/1.JPG,normal,"]
    rows.append('cap/Images/Anomaly/0.JPG,"dent,melt",cap/Masks/Anomaly/0.png')
    labelled = read(tmp_path, files | {"Masks/Anomaly/0.png": MASK // 255, "image_anno.csv": "\n".join(rows)})
    assert list(labels_of(labelled).values()) == ["anomaly", "good", "good"]
    assert "image_anno.csv" in labelled.notes[0]


@pytest.mark.parametrize(
    ("table", "agrees"),
    [
        ("a1.jpg,0\na2.jpg,0\na3.jpg,1", True),
        ("a1;OK\na2;OK", True),
        ("good/a1.jpg\nbad/a3.jpg", True),
        ("a3.jpg,crack", True),
        ("a1.jpg,0\na2.jpg,1\na3.jpg,1", False),
        ("a1.jpg,1\na2.jpg,1\na3.jpg,0", False),
        ("a1.jpg,ok,\na2.jpg,crack,\na3.jpg,crack,yes", False),
        ("a2.jpg,3", False),
        ("crack,a2.jpg,0\ncrack,a3.jpg,1", False),
    ],
)
@pytest.mark.parametrize("name", ["list.csv", "labels.txt", "gt.txt"])
def test_a_table_that_may_call_a_good_image_defective_is_a_problem(tmp_path, name, table, agrees):
    labelled = read(tmp_path, SORTED | {name: table})
    (said,) = labelled.notes if agrees else labelled.problems
    assert name in said and labelled.classes == {"bad": 1}
    assert bool(labelled.problems) != agrees


@pytest.mark.parametrize("row", ["{0}\t{1}\t{0}.PNG\t0", "{0} {1}", "{0}.PNG,{1}"])
def test_a_table_called_labels_never_names_classes(tmp_path, row):
    table = "\n".join(["1", *(row.format(f"{n:04}", int(n == 2)) for n in (1, 2, 3))])
    files = {f"Test/{n:04}.PNG": PHOTO for n in (1, 2, 3)} | {"Test/Label/0002_label.PNG": MASK // 255}
    labelled = read(tmp_path, files | {"Test/Label/Labels.txt": table}, unlabelled="good")
    assert list(labels_of(labelled).values()) == ["good", "defect", "good"]
    assert "Labels.txt" in labelled.notes[0]
    (tmp_path / "Test/Label/0002_label.PNG").unlink()
    assert read(tmp_path, {}, unlabelled="good").samples == []


def test_a_list_that_names_no_class_number_is_checked_as_a_table(tmp_path):
    files = {"1.png": PHOTO, "2.png": PHOTO, "labels.txt": "1 good\n2 crack"}
    (problem,) = read(tmp_path, files, unlabelled="good").problems
    assert "labels.txt: the file names 2.png" in problem


def test_folders_that_plainly_give_a_label_get_no_note(tmp_path):
    assert read(tmp_path, {"train/MT_Free/a.png": PHOTO, "train/MT_Crack/Imgs/b.png": PHOTO}).notes == []


def test_a_spreadsheet_holds_back_unlabelled_good(tmp_path):
    (problem,) = read(tmp_path, {"a.jpg": PHOTO, "parts.xlsx": b"PK"}, unlabelled="good").problems
    assert "may hold the label of a.jpg" in problem


@pytest.mark.parametrize(
    ("files", "word"),
    [
        ({"parts.csv": "file,label,Serial\na.jpg,pit,7"}, "not read: serial"),
        ({"x.json": coco(["a.jpg"], {"bbox": BOX, "attributes": {"occluded": False, "depth": 3}})}, "not read: depth"),
        ({"parts.csv": "file,label\na.jpg,pit,dent"}, "not read: column 3"),
        ({"x.json": coco(["a.jpg"], {"bbox": BOX, "ignore": 1})}, "not read: ignore"),
        ({"a.xml": voc(body=f"{CORNERS}<pose>Unspecified</pose><angle>0.4</angle>")}, "not read: angle"),
        ({"a.json": labelme(shape(flags={"harmless": True, "deep": False}))}, "not read: harmless"),
        ({"a.json": labelme(flags={"dent": True, "pit": True})}, "not read: pit"),
        ({"a.txt": yolo(), "data.yaml": "names: [pit]", "classes.txt": "dent"}, "classes.txt"),
        ({"parts.csv": "file,label\na.jpg,pit", "old/parts.csv": "file\n"}, "old/parts.csv"),
        ({"a.xml": voc(), "ImageSets/Main/pit.txt": "a 1"}, "not read: ImageSets"),
        ({"a.xml": voc(), "labels.pkl": b""}, "labels.pkl"),
        ({"good/b.jpg": PHOTO, "lot7/c.jpg": PHOTO, "crack/d.jpg": PHOTO}, "classes of defects: lot7"),
        ({"masks/anna/a.png": MASK}, "classes of defects: anna"),
        ({"a_mask_old.png": MASK}, "classes of defects: old"),
        ({"0/b.jpg": PHOTO, "1/c.jpg": PHOTO}, "give no label: 0, 1"),
        ({"a.png": MASK, "dent/b.jpg": PHOTO, "dent/b.png": EMPTY}, "give no label: dent"),
        ({"a.png": MASK // 255, "classes.txt": "pit"}, "value 1 is read as pit"),
    ],
)
def test_a_note_names_it(tmp_path, files, word):
    labelled = read(tmp_path, {"a.jpg": PHOTO, **files})
    assert labelled.problems == []
    assert any(word in note.replace("\\", "/") for note in labelled.notes)


@given(st.lists(st.lists(st.sampled_from(["a1.jpg", "a1", "b2.jpg", "0", "1", "ok", "", '"', "\0"]), max_size=4)))
def test_no_table_passes_that_calls_an_unlabelled_image_cracked(tmp_path_factory, rows):
    root, messages = tmp_path_factory.getbasetemp(), ReadingMessages()
    (table := root / "any.csv").write_text("\n".join(map(",".join, [*rows, ["a1.jpg", "crack"]])))
    check_unread_files([table], {root / "a1.jpg": None, root / "b2.jpg": "pit"}, FolderListing(root), messages)
    assert len(messages.problems) == 1


@pytest.mark.parametrize(
    ("column", "no", "yes"), [("defective", 0, 1), ("has_crack", "no", "Yes"), ("class", "ok", "blister")]
)
def test_a_column_that_calls_a_good_image_defective_is_a_problem(tmp_path, column, no, yes):
    table = f"file,{column}\ngood/a1.jpg,{no}\ngood/a2.jpg,{{}}\nbad/a3.jpg,{yes}"
    (problem,) = read(tmp_path, SORTED | {"parts.csv": table.format(yes)}).problems
    assert "a2.jpg" in problem and column in problem
    assert read(tmp_path, {"parts.csv": table.format(no)}).problems == []


def test_a_column_that_agrees_does_not_excuse_one_for_another_defect(tmp_path):
    table = "file,crack,dent\na1.jpg,0,0\na2.jpg,0,{}\na3.jpg,1,0"
    (problem,) = read(tmp_path, SORTED | {"list.csv": table.format(1)}).problems
    assert "names a2.jpg" in problem
    assert read(tmp_path, {"list.csv": table.format(0)}).problems == []


@pytest.mark.parametrize("line", ["a1.jpg train", "C:/My Data/good/a1.jpg", "0f" * 16 + "  good/a1.jpg"])
def test_a_list_of_splits_paths_or_checksums_holds_no_labels(tmp_path, line):
    assert read(tmp_path, SORTED | {"list.txt": line}).problems == []


def test_a_note_names_what_coco_says_of_a_whole_image(tmp_path):
    labels = coco(["a.jpg"], {"bbox": BOX})
    labels["images"][0] |= {"license": 1, "grade": "scrap"}
    (note,) = read(tmp_path, {"a.jpg": PHOTO, "all.json": labels}).notes
    assert note.endswith("are not read: grade")


def test_a_size_at_the_start_of_a_class_name_is_not_its_number(tmp_path):
    files = {"a.jpg": PHOTO, "a.txt": yolo(1), "classes.txt": "1 mm pit\n5 mm pit"}
    assert read(tmp_path, files).classes == {"5_mm_pit": 1}


def test_a_backup_or_a_measurement_beside_a_labelled_image_is_no_problem(tmp_path):
    files = {"images/a.jpg": PHOTO, "labels/a.txt": "", "labels/a.txt.bak": "", "images/a_depth.npy": b"\x93NUMPY"}
    assert labels_of(read(tmp_path, files)) == {"images/a.jpg": "good"}
