"""Masks as public sets and labelling tools lay them out: each is read rightly, or refused with a remedy that works."""

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.labels import BOX, EMPTY, MASK, PHOTO, labels_of, marks_of, mask, read

OTHER = (40, 30, 8, 8)
SECOND, ONE, TWO = mask((OTHER, 255)), mask((BOX, 1)), mask((BOX, 1), (OTHER, 2))
BORDER, HAIR = (7, 5, 26, 18), (10, 8, 20, 1)
BOTH = [("defect", BOX), ("defect", OTHER)]
NAMED = [("dent", BOX), ("pit", OTHER)]
RED, GREEN, WHITE = (0, 0, 128), (0, 128, 0), (255, 255, 255)


def with_palette(numbers, *colours):
    image = Image.fromarray(numbers)
    image.putpalette(np.ravel(colours).tolist())
    return image


def on_red_ground(numbers):
    return with_palette(numbers, (128, 0, 0), (0, 128, 0), (128, 128, 0))


def in_alpha(alpha, colour):
    return np.dstack([np.full((*alpha.shape, 3), colour, np.uint8), alpha])


# The defects, the photographs, and the other files.
LAYOUTS = {
    "numbered": (BOTH, ["a_1.png"], {"a_1_mask1.png": MASK, "a_1_mask2.png": SECOND}),
    "numbered JPEGs": (BOTH, ["a.jpg"], {"a_mask.jpg": MASK, "a_mask (2).jpg": SECOND}),
    "numbered in a folder": (BOTH, ["images/a.png"], {"masks/a_0.png": MASK, "masks/a_1.png": SECOND}),
    "a class after the word": (NAMED, ["a.jpg"], {"a_mask_dent.png": MASK, "a_mask_pit.png": SECOND}),
    "a class before the word": (NAMED, ["a.jpg"], {"a_dent_mask.png": MASK, "a_pit_mask.png": SECOND}),
    "a class in a folder": (NAMED, ["images/a.jpg"], {"masks/a-dent-0.png": MASK, "masks/a-pit-0.png": SECOND}),
    "all in one and each alone": (BOTH, ["a.jpg"], {"a_mask.png": MASK | SECOND, "a_mask_1.png": ONE}),
    "image and mask in the name": (BOTH, ["img_1.png", "2_image.png"], {"mask_1.png": MASK, "2_mask.png": SECOND}),
    "a folder for each image": (BOTH, ["images/a.jpg"], {"masks/a/0.png": MASK, "masks/a/1.png": SECOND}),
    "a folder round each image": (BOTH, ["a/images/a.png"], {"a/masks/x.png": MASK, "a/masks/y.png": SECOND}),
    "mvtec loco": (
        [("cut", BOX), ("cut", BOX), ("cut", OTHER)],
        ["test/cut/000.png", "test/cut/001.png", "test/good/000.png", "train/good/002.png"],
        {"ground_truth/cut/000/000.png": MASK, "ground_truth/cut/000/001.png": SECOND}
        | {"ground_truth/cut/001/000.png": MASK},
    ),
    "only masks of instances": ([("defect", BOX)], ["images/a.jpg"], {"masks_instances/a.png": MASK}),
    "a class in the name of a folder": (NAMED, ["images/a.jpg"], {"masks_dent/a.png": MASK, "pit/masks/a.png": SECOND}),
    "a class above the split": (
        NAMED,
        ["images/train/a.jpg"],
        {"masks/dent/train/a.png": MASK, "masks/pit/train/a.png": SECOND},
    ),
    "a class as the name": (NAMED, ["images/a.jpg"], {"masks/a/dent.png": MASK, "masks/a/pit_1.png": SECOND}),
    "one folder for all": ([("defect", BOX)], ["images/a.jpg"], {"crack_masks/a.png": MASK}),
    "btad": ([("ko", BOX)], ["test/ko/0.bmp", "test/ok/0.bmp", "train/ok/0.bmp"], {"ground_truth/ko/0.png": MASK}),
    "kolektor 2": (
        BOTH,
        ["train/10.png", "train/10 (copy).png", "test/20.png"],
        {"train/10_GT.png": MASK, "train/10_GT (copy).png": SECOND, "test/20_GT.png": EMPTY},
    ),
    "roboflow": (
        NAMED,
        ["train/a_jpg.rf.0f.jpg"],
        {"train/a_jpg.rf.0f_mask.png": TWO, "train/_classes.csv": "Pixel Value, Class\n0, unlabeled\n1, dent\n2, pit"},
    ),
    "cvat": (
        NAMED,
        ["JPEGImages/a.jpg"],
        {
            "SegmentationClass/a.png": mask((BOX, GREEN), (OTHER, RED)),
            "ImageSets/Segmentation/default.txt": "a",
            "labelmap.txt": "# label:color_rgb:parts:actions\ndent:0,128,0::\npit:128,0,0::",
        },
    ),
    "supervisely": (
        [("class_1", BOX), ("class_2", OTHER)],
        ["lot/img/a.jpg"],
        {"lot/masks_machine/a.png": np.dstack([TWO] * 3), "lot/masks_human/a.png": PHOTO}
        | {"lot/masks_instances/a/dent_1.png": MASK, "obj_class_to_machine_color.json": {"dent": [1, 1, 1]}},
    ),
    "cityscapes": (
        [("class_1", BOX), ("class_2", OTHER)],
        ["leftImg8bit/train/ulm/ulm_01_leftImg8bit.png"],
        {
            "gtFine/train/ulm/ulm_01_gtFine_labelIds.png": TWO,
            "gtFine/train/ulm/ulm_01_gtFine_color.png": mask((BOX, GREEN), (OTHER, RED)),
            "gtFine/train/ulm/ulm_01_gtFine_instanceIds.png": TWO.astype(np.uint16) * 1000,
        },
    ),
    "numbered classes": (
        [("class_1", BOX), ("class_2", OTHER)],
        ["a.jpg"],
        {"a_class_1_mask.png": MASK, "a_class_2_mask.png": SECOND},
    ),
    "a list from a spreadsheet": (
        NAMED,
        ["a.jpg"],
        {"a.png": TWO, "_classes.csv": 'Pixel Value;Class\n1;"dent"\n2;pit;'},
    ),
    "a numbered list": (NAMED, ["a.jpg"], {"a.png": TWO, "classes.txt": "0 background\n1 dent\n2 pit"}),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_layouts(tmp_path, case):
    marks, photographs, files = LAYOUTS[case]
    labelled = read(tmp_path, dict.fromkeys(photographs, PHOTO) | files)
    assert (marks_of(labelled), labelled.images, labelled.unlabelled) == (marks, len(photographs), [])


def test_masks_in_an_images_folder_never_go_to_the_image_that_has_their_name(tmp_path):
    files = {"images/0.jpg": PHOTO, "images/1.jpg": PHOTO, "masks/0/0.png": MASK, "masks/0/1.png": SECOND}
    (problem,) = read(tmp_path, files).problems
    assert "1.png: the file could belong to" in problem
    labelled = read(tmp_path, {"masks/1/0.png": EMPTY})
    assert labels_of(labelled) == {"images/0.jpg": "defect", "images/1.jpg": "good"}


@pytest.mark.parametrize("name", ["masks/{}.png", "images/{}.png"])
@pytest.mark.parametrize(
    ("box", "marked", "empty"),
    [
        (BOX, on_red_ground(ONE), on_red_ground(EMPTY)),
        (BOX, in_alpha(MASK, 255), in_alpha(EMPTY, 255)),
        (BOX, in_alpha(MASK // 2, (0, 0, 255)), in_alpha(EMPTY, (0, 0, 255))),
        (BOX, mask((BORDER, 255), (BOX, 1)), EMPTY),
        (HAIR, mask(((7, 5, 26, 7), 255), (HAIR, 1)), EMPTY),
        (HAIR, mask(((7, 5, 26, 7), (192, 224, 224)), (HAIR, RED)), EMPTY),
        (BOX, mask((BOX, 1000), dtype=np.uint16), EMPTY.astype(np.uint16)),
        (BOX, mask((BOX, 26001), dtype=np.int32), EMPTY.astype(np.int32)),
    ],
    ids=["palette", "white alpha", "red alpha", "border", "thin in border", "colour border", "16 bits", "32 bits"],
)
def test_background_and_border_are_no_defect(tmp_path, name, box, marked, empty):
    name = name.replace("png", "tif") if getattr(marked, "dtype", None) == np.int32 else name
    files = {"images/a.jpg": PHOTO, "images/b.jpg": PHOTO, name.format("a"): marked, name.format("b"): empty}
    labelled = read(tmp_path, files)
    assert marks_of(labelled) == [("defect", box)]
    assert labels_of(labelled) == {"images/a.jpg": "defect", "images/b.jpg": "good"}


@pytest.mark.parametrize("palette", [(WHITE, RED), ((128, 128, 128), WHITE)])
def test_entry_0_of_a_palette_is_the_background_also_in_white_or_grey(tmp_path, palette):
    files = {"a.png": with_palette(ONE, *palette), "b.png": with_palette(EMPTY, *palette)}
    assert marks_of(read(tmp_path, files | {"a.jpg": PHOTO, "b.jpg": PHOTO})) == [("defect", BOX)]


def test_a_mask_that_was_compressed_to_a_palette_keeps_its_black_background(tmp_path):
    files = {"a.png": with_palette(1 - ONE, WHITE, (0, 0, 0)), "b.png": with_palette(EMPTY, WHITE)}
    labelled = read(tmp_path, files | {"a.jpg": PHOTO, "b.jpg": PHOTO})
    assert marks_of(labelled) == [("defect", (0, 0, 64, 48)), ("defect", BOX)]


def test_a_number_for_each_of_many_defects_loses_none(tmp_path):
    patches = [((n % 8 * 8, n // 8 * 8, 4, 4), n + 1) for n in range(40)]
    assert read(tmp_path, {"a.jpg": PHOTO, "a.png": mask(*patches, dtype=np.uint16)}).classes == {"defect": 40}


def test_a_thin_patch_beside_another_colour_is_a_class_of_its_own(tmp_path):
    pixels = mask((BOX, (0, 0, 255)), ((10, 20, 20, 1), (100, 0, 0)))
    assert read(tmp_path, {"a.jpg": PHOTO, "a.png": pixels}).classes == {"class_000064": 1, "class_ff0000": 1}


@pytest.mark.parametrize(
    ("name", "content", "cause", "remedy"),
    [
        ("task-1-annotation-1-by-1-tag-pit-0.png", MASK, "is not named after any image", "NAME_mask.png"),
        ("export/task-1-tag-pit-0.png", MASK, "is not named after any image", "NAME_mask.png"),
        ("masks/task-1-tag-pit-0.png", MASK, "is missing", "NAME_mask.png"),
        ("masks/a.png", mask(((0, 0, 64, 48), 7), (BOX, 26)), "has no background", "with black"),
        ("masks/a.png", mask(((0, 0, 64, 48), (255, 255, 255)), (BOX, RED)), "has no background", "with black"),
        ("masks/a.png", with_palette(ONE, RED, (0, 0, 0)), "entry 0 of its palette, or the black", "with black"),
        ("masks/a.png", cv2.resize(MASK, (32, 24)), "32x24 px", "at the size of its image"),
        ("a.png", cv2.blur(mask((BOX, 85), (OTHER, 255)), (3, 3)), "may be another class", "hard edges"),
        ("a_2.png", MASK, "is not named as one", "a_mask2.png"),
        ("_classes.csv", "Pixel Value,Class,Remark\n1,pit,deep", "is not a list of classes", "'1, crack'"),
        ("_classes.csv", "Pixel Value,Class\n0,Hintergrund\n1,pit", "the value 0 is called", "Call it background"),
        ("masks/a.npy", b"\x93NUMPY", "may be the mask of a.jpg", "mask images"),
        ("masks/a_0.npy", b"\x93NUMPY", "may be the mask of a.jpg", "mask images"),
        ("masks/a.tga", Image.fromarray(MASK), "may be the mask of a.jpg", "mask images"),
        ("masks.zip", b"PK", "may hold the label of a.jpg", "mask images"),
        ("a_mask_good.png", MASK, "is called good, but is not empty", "name it after the defect"),
        ("masks/ok/a.png", MASK, "is called ok, but is not empty", "name it after the defect"),
        ("a_mask.gif", Image.fromarray(MASK), "may be the mask of a.jpg", "mask images"),
        ("ann/a.jpg.json", {"objects": [{"classTitle": "pit"}]}, "is not Labelme", "mask images"),
        ("train.csv", "ImageId_ClassId,EncodedPixels\na.jpg_1,\na.jpg_2,491 12", "names a.jpg", "mask images"),
        ("train.csv", "ImageId,ClassId,EncodedPixels\na.jpg,2,491 12", "names a.jpg", "mask images"),
        ("all.json", [{"data": {"image": "/data/upload/1/0fa1b2c3-a.jpg"}}], "names a.jpg", "mask images"),
    ],
)
def test_a_refusal_names_the_cause_and_a_remedy_that_works(tmp_path, name, content, cause, remedy):
    labelled = read(tmp_path, {"a.jpg": PHOTO, name: content}, unlabelled="good")
    (problem,) = labelled.problems
    assert problem.startswith(str(tmp_path / name)) and cause in problem and remedy in problem
    assert not any(sample.good for sample in labelled.samples)
    (tmp_path / name).unlink()
    assert marks_of(read(tmp_path, {"a_mask.png": MASK})) == [("defect", BOX)]


ALL, LARGE, FROM_THE_EDGE = (0, 0, 64, 48), (5, 4, 40, 32), (0, 0, 44, 48)
CLASSES = "background\ndent\npit"


def with_photographs(*masks):
    return {name: file for n, each in enumerate(masks) for name, file in ((f"{n}.jpg", PHOTO), (f"{n}_mask.png", each))}


@pytest.mark.parametrize(
    "boxes", [[LARGE], [LARGE, BOX, (0, 0, 0, 0)], [FROM_THE_EDGE, BOX], [FROM_THE_EDGE, (0, 0, 0, 0)]], ids=str
)
def test_inverted_masks_are_refused_however_large_their_defects_are(tmp_path, boxes):
    masks = [mask((box, 255)) for box in boxes]
    (problem,) = read(tmp_path, with_photographs(*(255 - each for each in masks))).problems
    assert "inverted" in problem
    labelled = read(tmp_path, with_photographs(*masks, EMPTY))
    assert marks_of(labelled) == sorted(("defect", box) for box in boxes if box[2])


def test_one_inverted_mask_among_right_ones_is_refused(tmp_path):
    (problem,) = read(tmp_path, with_photographs(MASK, 255 - mask((LARGE, 255)), EMPTY)).problems
    assert problem.startswith(f"{tmp_path / '1_mask.png'}: the mask seems to be inverted")


RIM = mask((ALL, 255), ((3, 3, 58, 42), 0))


@pytest.mark.parametrize("pixels", [mask((FROM_THE_EDGE, 255)), mask((ALL, 255)), RIM], ids=["side", "all", "rim"])
def test_defects_on_the_border_are_read_once_a_good_image_has_a_black_mask(tmp_path, pixels):
    (problem,) = read(tmp_path, with_photographs(pixels, pixels, pixels, EMPTY)).problems
    assert "inverted" in problem and "add a good image with a black mask" in problem
    labelled = read(tmp_path, {"good/a.jpg": PHOTO, "good/a_mask.png": EMPTY})
    assert list(labels_of(labelled).values()) == ["defect"] * 3 + ["good"] * 2


def test_a_good_image_s_black_mask_does_not_excuse_a_white_mask_with_a_black_spot(tmp_path):
    files = with_photographs(255 - MASK, 255 - MASK) | {"good/a.jpg": PHOTO, "good/a_mask.png": EMPTY}
    (problem,) = read(tmp_path, files).problems
    assert "inverted" in problem and "one pixel on its border black" in problem
    right = mask((ALL, 255), (BOX, 0), ((0, 0, 1, 1), 0))
    assert read(tmp_path, with_photographs(right, right)).classes == {"defect": 2}
    assert read(tmp_path, {}).problems == []


def test_a_white_defect_with_the_border_colour_of_pascal_voc_is_read(tmp_path):
    pixels = mask((BORDER, (192, 224, 224)), (BOX, WHITE))
    assert marks_of(read(tmp_path, with_photographs(pixels))) == [("defect", BOX)]


@pytest.mark.parametrize("box", [FROM_THE_EDGE, (2, 2, 60, 44)])
@pytest.mark.parametrize("ground", [RED, WHITE])
def test_a_large_black_area_in_a_palette_mask_is_not_taken_for_the_background(tmp_path, box, ground):
    (problem,) = read(tmp_path, with_photographs(with_palette(mask((box, 1)), ground, (0, 0, 0)), EMPTY)).problems
    assert "entry 0 of its palette, or the black" in problem


@pytest.mark.parametrize("classes", [CLASSES, "dent\npit"])
def test_a_background_of_1_is_refused_until_the_list_of_classes_has_numbers(tmp_path, classes):
    files = with_photographs(mask((ALL, 1), (BOX, 2)), mask((ALL, 1)))
    problems = read(tmp_path, files | {"classes.txt": classes}).problems
    assert "has no background" in problems[0] and "'1 background'" in problems[0]
    labelled = read(tmp_path, {"classes.txt": "1 background\n2 dent\n3 pit"})
    assert labels_of(labelled) == {"0.jpg": "dent", "1.jpg": "good"} and marks_of(labelled) == [("dent", BOX)]


def test_masks_that_hold_only_a_background_of_1_are_refused(tmp_path):
    (problem,) = read(tmp_path, with_photographs(mask((ALL, 1))) | {"classes.txt": CLASSES}).problems
    assert "or the value 0, where there is no defect" in problem


@pytest.mark.parametrize("border", [[], [(BORDER, 255)]], ids=["plain", "bordered"])
@pytest.mark.parametrize("palette", [False, True])
def test_a_separate_patch_of_255_is_never_dropped_as_a_border(tmp_path, border, palette):
    pixels = mask(*border, (BOX, 1), (OTHER, 255))
    files = with_photographs(with_palette(pixels, (0, 0, 0), *[RED] * 254, GREEN) if palette else pixels)
    assert marks_of(read(tmp_path, files)) == [("class_1", BOX), ("class_255", OTHER)]
    for classes in (CLASSES, "background\ndent"):
        (problem,) = read(tmp_path, {"classes.txt": classes}).problems
        assert "the value 255" in problem and "'255 __ignore__'" in problem
    assert marks_of(read(tmp_path, {"classes.txt": "0 background\n1 dent\n255 __ignore__"})) == [("dent", BOX)]
    assert ("pit", OTHER) in marks_of(read(tmp_path, {"classes.txt": "0 background\n1 dent\n255 pit"}))


def test_masks_in_a_folder_of_extras_are_not_lost(tmp_path):
    labelled = read(tmp_path, {"JPEGImages/a.jpg": PHOTO, "SegmentationObject/a.png": ONE}, unlabelled="good")
    (problem,) = labelled.problems
    assert "call it masks" in problem and not labelled.samples
    (tmp_path / "SegmentationObject").rename(tmp_path / "masks")
    assert marks_of(read(tmp_path, {})) == [("defect", BOX)]


@pytest.mark.parametrize(
    ("classes", "cause"), [("dent\npit\nbackground", "background the value 2"), ("background\ndent", "the value 2,")]
)
def test_a_list_of_classes_that_does_not_fit_the_masks_is_named_as_the_cause(tmp_path, classes, cause):
    files = {"a.jpg": PHOTO, "a.png": TWO, "b.jpg": PHOTO, "b.png": EMPTY, "classes.txt": classes}
    problems = read(tmp_path, files).problems
    assert problems and all(cause in problem for problem in problems)
    assert marks_of(read(tmp_path, {"classes.txt": "background\ndent\npit"})) == NAMED


def test_backlit_parts_and_dark_photographs_are_not_taken_for_masks(tmp_path):
    specks = np.random.default_rng(0).poisson(0.05, MASK.shape).astype(np.uint8)
    assert read(tmp_path / "backlit", {"good/a.png": MASK, "burr/b.png": SECOND, "burr/c.png": PHOTO}).problems == []
    assert read(tmp_path / "dark", {"a.png": specks, "b.png": PHOTO}).problems == []
