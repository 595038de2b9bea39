"""Outputs of other programs that could be misread. Each is read rightly, or refused with a remedy that works."""

import re

import cv2
import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.datasets.sample import Sample
from station.domain.errors import Fault, InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.quality.evaluation.sample_inspector import SampleInspector
from station.recipe.loading import load_recipe
from station.system.stopwatch import Stopwatch
from station.vision.findings.settings import ModelSettings, Tiles
from station.vision.geometry.region_image import RegionImage
from station.vision.models.loaded_model import open_model
from station.vision.models.model_files import load_model
from station.vision.models.sealing import seal_model
from tests.kit import plate
from tests.vision.models.test_own_models import CLASS_MAP, LOGITS, ONE, PITTED, TWO, WORST, YOLO, constant, graph
from tests.vision.toys import judging, standing_in, write_own

PIT = (64, 48, 32, 24)
SEGMENTS, ANOMALY, CLASSIFIES = {"task": "segmentation"}, {"task": "anomaly"}, {"task": "classification"}
DEFECTS = {"classes": ["pit", "burr"]}


def numbers(name, *values, kind="int64"):
    return f"{name} = Constant <value = {kind}[{len(values)}] {{{', '.join(map(str, values))}}}> ()\n"


def with_keys(manifest, section="output", **keys):
    return manifest | {section: manifest.get(section, {}) | keys}


def refused(folder, manifest, model, words, **metadata):
    write_own(folder, "own", manifest, model, **metadata)
    with pytest.raises(InputError, match="(?i)" + words) as error:
        judging(folder)
    return str(error.value)


def found(folder, manifest, model, frame=PITTED, **metadata):
    write_own(folder, "own", manifest, model, **metadata)
    return [(defect.kind, defect.box) for defect in judging(folder)(frame).defects]


def anomalib(offset, limit=0.5, outputs="pred_score pred_label anomaly_map"):
    """The map goes from 0.1 to 0.45, so that it never reaches the threshold by itself."""
    body = "".join(numbers(*each, kind="float") for each in [("a", 0.35), ("b", 0.1), ("c", offset), ("d", limit)])
    body += """spot = Sigmoid (pit) rise = Mul (spot, a) anomaly_map = Add (rise, b)
        peak = ReduceMax <axes = [1, 2, 3], keepdims = 0> (anomaly_map)
        pred_score = Add (peak, c) pred_label = Greater (pred_score, d) total = Identity (pred_score)"""
    return graph(body, ", ".join(("bool[] " if "label" in name else "float ") + name for name in outputs.split()))


@pytest.mark.parametrize(("offset", "limit"), [(0.22, 0.5), (0, 0.3)])
def test_an_anomalib_export_is_judged_by_its_own_score_and_verdict(tmp_path, offset, limit):
    assert found(tmp_path, ANOMALY, anomalib(offset, limit)) == [("anomaly", PIT)]
    seal_model(tmp_path / "models/own")
    judge = judging(tmp_path)
    assert judge(plate()).verdict == Verdict.ACCEPT
    assert (judge(PITTED).verdict, round(judge(PITTED).score, 2)) == (Verdict.REJECT, 0.67 if offset else 0.5)


def test_an_anomalib_export_without_a_map_judges_the_whole_region(tmp_path):
    assert found(tmp_path, ANOMALY, anomalib(0.22, outputs="pred_score pred_label")) == [("anomaly", (0, 0, 256, 192))]
    assert judging(tmp_path)(plate()).verdict == Verdict.ACCEPT


def test_a_mark_in_an_ignored_shape_does_not_hide_the_score_of_a_defect_beside_it(tmp_path):
    write_own(tmp_path, "own", ANOMALY, anomalib(0.22))
    judge = judging(tmp_path, steps=[{"step": "ignore", "rectangle": [0, 0, 48, 48]}])
    stamp = (8, 8, 32, 32, 0)
    assert judge(plate(256, 192, stamp)).verdict == Verdict.ACCEPT
    # Alone, this faint pit scores 0.54. Its map is lower than the stamp's.
    result = judge(plate(256, 192, stamp, (*PIT, 49)))
    assert (result.verdict, [defect.box for defect in result.defects]) == (Verdict.REJECT, [PIT])


@pytest.mark.parametrize("manifest", [{}, {"input": {"fit": "letterbox", "width": 256, "height": 256}}])
def test_the_images_score_counts_wherever_the_map_peaks(tmp_path, manifest):
    def answer(image):
        values = np.where(image < 60, 0.3, 0.1).astype(np.float32)
        values[:8, :8] = 0.9
        return {"anomaly_map": values[None], "pred_score": 0.7 * (image < 60).any()}

    steps = [] if manifest else [{"step": "ignore", "rectangle": [0, 0, 16, 16]}]
    judge = standing_in(tmp_path, "anomaly", answer, manifest, steps=steps)
    assert judge(plate()).verdict == Verdict.ACCEPT
    assert [(round(defect.score, 2), defect.box) for defect in judge(PITTED).defects] == [(0.7, PIT)]


def test_a_seal_of_the_map_alone_still_holds(tmp_path):
    write_own(tmp_path, "own", with_keys(ANOMALY, ignore=["pred_score", "pred_label"]), anomalib(0.22))
    sealed = seal_model(tmp_path / "models/own").manifest
    older = sealed.model_dump(mode="json", exclude={"output": True, "reference": {"covers"}})
    write_yaml(tmp_path / "models/own/manifest.yaml", older)
    assert judging(tmp_path)(PITTED).verdict == Verdict.REJECT


def test_an_output_that_may_be_a_verdict_is_named_or_ignored(tmp_path):
    model = anomalib(0.22, outputs="total anomaly_map")
    refused(tmp_path, ANOMALY, model, r"as score.*output.ignore: \['total'\]")
    assert found(tmp_path, with_keys(ANOMALY, names={"score": "total"}), model) == [("anomaly", PIT)]
    assert found(tmp_path, with_keys(ANOMALY, ignore=["total"]), model) == []
    two_heads = with_keys(CLASSIFIES | ONE | LOGITS, names={"probabilities": "worst"})
    refused(tmp_path, two_heads, graph(WORST, "float worst, float pair"), "the output 'pair'")


def test_features_and_a_count_of_boxes_are_no_verdict(tmp_path):
    model = graph(WORST + " features = Flatten (pit)", "float worst, float features")
    assert found(tmp_path, with_keys(CLASSIFIES | ONE | LOGITS, names={"probabilities": "worst"}), model)
    model = lists([[8, 16, 40, 32]]).replace("=> (", "=> (float[] num_dets, ")
    assert found(tmp_path, DETECTS, model.replace("cast =", constant("num_dets", [1]) + "cast ="), SQUARE) == BOX


def test_a_map_of_another_name_is_not_left_out_beside_a_score(tmp_path):
    model = anomalib(0.22, outputs="pred_score spot")
    refused(tmp_path, ANOMALY, model, "'spot'.*name it as defect")
    assert found(tmp_path, with_keys(ANOMALY, names={"defect": "spot"}), model) == [("anomaly", PIT)]


@pytest.mark.parametrize(("scores", "kinds"), [([0.3, 0.3], []), ([0.6, 0.7], ["burr", "pit"])])
def test_a_multilabel_classifier_scores_each_class_by_itself(tmp_path, scores, kinds):
    manifest = with_keys(CLASSIFIES | DEFECTS, layout="multilabel_probabilities")
    assert [kind for kind, _ in found(tmp_path, manifest, graph(constant("out", scores)))] == kinds


NO_BURR = numbers("low", -9, kind="float") + "none = Min (pit, low) each = Concat <axis = 1> (pit, none) "
MASK_255 = numbers("full", 255, kind="float") + "odds = Sigmoid (pit) mask = Round (odds) out = Mul (mask, full)"


@pytest.mark.parametrize(
    ("classes", "model", "wrong", "right"),
    [
        (TWO, CLASS_MAP, "logits", "class_map"),
        (TWO, CLASS_MAP.replace("keepdims = 0", "keepdims = 1"), "station", "class_map"),
        (ONE, graph(MASK_255), "probabilities", "class_map"),
        (TWO, graph(MASK_255), "probabilities", "class_map"),
        (ONE, graph("out = Greater (pit, sound)", "bool[] out"), "logits", "probabilities"),
        (ONE, graph("out = Sigmoid (pit)"), "logits", "probabilities"),
        (ONE, graph("out = Identity (pit)"), "probabilities", "logits"),
        (TWO, graph("out = Softmax <axis = 1> (both)"), "logits", "probabilities"),
        (TWO, graph("out = Transpose <perm = [0, 2, 3, 1]> (both)"), "probabilities", "logits"),
        (DEFECTS, graph(NO_BURR + "out = Identity (each)"), "logits", "multilabel_logits"),
        (DEFECTS, graph(NO_BURR + "out = Sigmoid (each)"), "multilabel_logits", "multilabel_probabilities"),
    ],
)
def test_a_wrong_layout_is_refused_and_the_right_one_named(tmp_path, classes, model, wrong, right):
    refused(tmp_path, with_keys(SEGMENTS | classes, layout=wrong), model, rf"output\.layout.*\b{right}")
    assert found(tmp_path, with_keys(SEGMENTS | classes, layout=right), model) == [("pit", PIT)]
    assert judging(tmp_path)(plate()).verdict == Verdict.ACCEPT


def test_logits_that_happen_to_lie_between_0_and_1_are_still_logits(tmp_path):
    body = constant("weights", np.full((3, 1, 1), 0.1)) + "small = Conv (cast, weights) out = Identity (small)"
    write_own(tmp_path, "own", SEGMENTS | ONE | LOGITS, graph(body))
    assert judging(tmp_path)(plate()).verdict == Verdict.REJECT


def test_a_tolerated_class_does_not_hide_another_at_the_same_pixels(tmp_path):
    model = graph(numbers("high", 30, kind="float") + "stain = Max (pit, high) out = Concat <axis = 1> (stain, pit)")
    manifest = with_keys(SEGMENTS | {"classes": ["stain", "pit"]}, layout="multilabel_logits")
    assert ("pit", PIT) in found(tmp_path, manifest, model)


@pytest.mark.parametrize("shape", ["n, 64, 64, 3", "1, h, w, 1"])
def test_channels_may_come_last(tmp_path, shape):
    model = graph("out = Concat <axis = 3> (sound, pit)", shape=f"float[{shape}]").replace("[1]>", "[3]>")
    assert found(tmp_path, SEGMENTS | TWO | LOGITS, model) == [("pit", PIT)]


def test_good_must_stand_where_the_file_has_its_good_class(tmp_path):
    manifest, model = CLASSIFIES | TWO | {"output": YOLO}, graph(WORST + " out = Softmax (pair)")
    refused(tmp_path, manifest, model, "in the place of 'ok'", names="{0: 'ng', 1: 'ok'}")
    refused(tmp_path, manifest | {"output": {}}, model, "in that order", names="{0: 'pit', 1: 'good'}")


def cropped(low, high, then="out = Identity (part)"):
    limits = numbers("starts", *low) + numbers("ends", *high) + numbers("axes", 2, 3)
    return graph(limits + "part = Slice (pit, starts, ends, axes) " + then)


def resized(name, rows=64, columns=64):
    return numbers("sizes", 1, 1, rows, columns) + f'out = Resize <mode = "linear"> ({name}, , , sizes)'


UNPADDED = "part = MaxPool <kernel_shape = [9, 9]> (pit) "
PADDED_AGAIN = numbers("pads", 0, 0, 8, 8, 0, 0, 8, 8) + numbers("low", -20, kind="float")
MAPS = SEGMENTS | ONE | LOGITS


@pytest.mark.parametrize(
    ("manifest", "model"),
    [
        (MAPS, cropped((8, 8), (56, 56))),
        (MAPS, cropped((16, 16), (48, 48))),
        (MAPS, cropped((8, 8), (56, 56), resized("part"))),
        (MAPS, cropped((8, 8), (56, 56), PADDED_AGAIN + "out = Pad (part, pads, low)")),
        (MAPS, graph(UNPADDED + "out = Identity (part)")),
        (MAPS, graph(UNPADDED + resized("part"))),
        (MAPS, graph(UNPADDED + PADDED_AGAIN.replace("8, 8", "4, 4") + "out = Pad (part, pads, low)")),
        (CLASSIFIES | ONE | LOGITS, cropped((8, 8), (56, 56), "out = ReduceMax <axes = [2, 3]> (part)")),
    ],
)
def test_a_model_that_leaves_out_a_border_needs_the_margin_that_its_refusal_gives(tmp_path, manifest, model):
    margin = int(re.search(r"margin: (\d+)", refused(tmp_path, manifest, model, "set input.margin: [1-9]"))[1])
    write_own(tmp_path, "own", with_keys(manifest, "input", margin=margin), model)
    seal_model(tmp_path / "models/own")
    judge = judging(tmp_path)
    assert judge(plate()).verdict == Verdict.ACCEPT
    for pit in [(0, 0, 16, 16), (240, 176, 16, 16), PIT]:
        (defect,) = judge(plate(256, 192, (*pit, 0))).defects
        x, y, width, height = defect.box
        assert x <= pit[0] + 2 and y <= pit[1] + 2 and x + width >= pit[0] + 14 and y + height >= pit[1] + 14
        assert width < 80 or manifest["task"] == "classification"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (cropped((0, 0), (64, 32)), "32 px along the right edge.*export the model again"),
        (graph("out = Transpose <perm = [0, 1, 3, 2]> (pit)"), "transposed"),
        (cropped((8, 8), (56, 56)).replace("float gain = {100}", "float gain = {0}"), "48x48.*probably 8"),
        (cropped((0, 0), (48, 48)).replace("64, 64", "h, w"), "export the model again"),
    ],
)
def test_a_map_that_is_not_of_the_whole_input_is_refused(tmp_path, model, words):
    refused(tmp_path, with_keys(ANOMALY, midpoint=1), model, words)


def test_the_seal_spares_the_tests_of_coverage_until_the_margin_changes(tmp_path, monkeypatch):
    write_own(tmp_path, "own", with_keys(MAPS, "input", margin=8), cropped((8, 8), (56, 56)))
    sealed = seal_model(tmp_path / "models/own").manifest.model_dump(mode="json")
    with monkeypatch.context() as patch:
        patch.delattr("station.vision.models.completion.includes_margin")
        assert judging(tmp_path)(PITTED).verdict == Verdict.REJECT
    write_yaml(tmp_path / "models/own/manifest.yaml", with_keys(sealed, "input", margin=2))
    with pytest.raises(InputError, match="margin: 8"):
        judging(tmp_path)


def test_a_model_that_leaves_out_a_border_cannot_be_sealed(tmp_path):
    write_own(tmp_path, "own", MAPS, cropped((8, 8), (56, 56)))
    with pytest.raises(InputError, match="margin: 8"):
        seal_model(tmp_path / "models/own")


@pytest.mark.parametrize("margin", [2, 8, 16])
def test_a_margin_that_is_not_needed_does_not_shrink_defects(tmp_path, margin):
    ((_, box),) = found(tmp_path, with_keys(MAPS, "input", margin=margin), graph("out = Identity (pit)"))
    assert np.abs(np.subtract(box, PIT)).max() <= 4


def test_a_map_that_may_include_the_margin_needs_the_manifest(tmp_path):
    manifest = with_keys(with_keys(ANOMALY, midpoint=1), "input", margin=8)
    model = graph("out = Identity (pit)").replace("gain = {100}", "gain = {0}")
    refused(tmp_path, manifest, model, "set output.includes_margin")
    assert found(tmp_path, with_keys(manifest, includes_margin=True), model) == []


def test_a_margin_of_0_does_not_excuse_a_crop(tmp_path):
    refused(tmp_path, with_keys(MAPS, "input", margin=0), cropped((8, 8), (56, 56)), "does not look at 8 px")


@pytest.mark.parametrize(
    "body",
    [
        resized("pit", 24, 24),
        resized("pit", 32, 16),
        "out = MaxPool <kernel_shape = [16, 16], strides = [16, 16]> (pit)",
        "part = MaxPool <kernel_shape = [16, 16], strides = [16, 16]> (pit) " + resized("part"),
        "out = MaxPool <kernel_shape = [9, 9], pads = [4, 4, 4, 4]> (pit)",
    ],
)
def test_a_coarse_map_of_the_whole_input_needs_no_margin(tmp_path, body):
    assert found(tmp_path, MAPS, graph(body), plate(256, 192, (0, 0, 40, 40, 0)))


# In the input of 64 px, this is the box from (8, 16) to (40, 32). The region is square, so a letterbox adds nothing.
SQUARE, BOX = plate(128, 128), [("pit", (16, 32, 64, 32))]
DETECTS = {"task": "boxes"} | DEFECTS
TABLES = DETECTS | {"output": YOLO}
CENTRED = [0.375, 0.375, 0.5, 0.25]


def rows(*values):
    return graph(constant("out", [values, [0] * len(values)]))


@pytest.mark.parametrize("metadata", [{"head": "RTDETRDecoder"}, {"description": "Ultralytics rtdetr-l model"}])
def test_rt_detr_gives_centres_and_sizes_as_fractions_of_a_stretched_image(tmp_path, metadata):
    boxes = found(tmp_path, TABLES, rows(*CENTRED, 0.9, 0), task="detect", end2end="False", **metadata)
    assert boxes == [("pit", (32, 48, 128, 48))]


def test_rows_that_the_metadata_does_not_explain_need_the_manifest(tmp_path):
    model, manifest = rows(*CENTRED, 0.9, 0), with_keys(TABLES, boxes="cxcywh")
    refused(tmp_path, TABLES, model, "set output.boxes")
    refused(tmp_path, TABLES, model, "set output.boxes", task="detect", end2end="False")
    refused(tmp_path, TABLES, model, "set output.normalised", task="detect")
    refused(tmp_path, manifest, model, "set output.normalised")
    assert found(tmp_path, with_keys(manifest, normalised=True), model, SQUARE) == BOX


@pytest.mark.parametrize(
    ("classes", "row"),
    [(ONE, [24, 24, 32, 16, 0.9, 0.99]), (DEFECTS, [24, 24, 32, 16, 0.9, 0.9, 0]), (DEFECTS, [24, 24, 32, 16, 0, 0.9])],
)
def test_yolov5_and_transposed_tables_are_refused_by_name(tmp_path, classes, row):
    refused(tmp_path, TABLES | classes, rows(*row), "YOLOv5.*transposed")


def test_a_yolo_class_does_not_hide_another_in_the_same_box(tmp_path):
    model = graph(constant("out", [[24], [24], [32], [16], [0.8], [0.9]]))
    assert found(tmp_path, TABLES | {"classes": ["pit", "good"]}, model, SQUARE) == BOX


@pytest.mark.parametrize("limit", [numbers("conf", 0.6, kind="float"), ""])
def test_a_threshold_under_the_exports_own_is_refused(tmp_path, limit):
    body = constant("out", [[8, 16, 40, 32, 0.9, 0], [0] * 6]) + limit + "kept = Greater (pit, conf)"
    model = graph(body).replace("<float edge", "<float edge" if limit else "<float conf = {0.6}, float edge")
    refused(tmp_path, TABLES, model, "drops all boxes under 0.6", task="detect", end2end="False", args="{'nms': True}")
    assert judging(tmp_path, threshold=0.6)(SQUARE).verdict == Verdict.REJECT


def lists(boxes, label=0, masks=None, batch=True):
    values = {"boxes": boxes, "scores": [0.9] * len(boxes), "labels": [label] * len(boxes)}
    values |= {} if masks is None else {"masks": masks}
    body = "".join(constant(name, each) for name, each in values.items())
    return graph(body if batch else body.replace("float[1, ", "float["), ", ".join(f"float {n}" for n in values))


@pytest.mark.parametrize(
    ("box", "words", "keys"),
    [
        ([8, 16, 32, 16], None, {"boxes": "xywh"}),
        ([24, 24, 32, 16], "set output.boxes", {"boxes": "cxcywh"}),
        ([0.25, 0.125, 0.5, 0.625], "output.normalised", {"boxes": "yxyx", "normalised": True, "first_label": 0}),
    ],
)
def test_boxes_come_in_several_forms(tmp_path, box, words, keys):
    if words:
        refused(tmp_path, DETECTS, lists([box]), words)
    assert found(tmp_path, with_keys(DETECTS, **keys), lists([box]), SQUARE) == BOX


@pytest.mark.parametrize("count", [1, 2])
def test_torchvision_counts_labels_from_1_and_draws_masks_on_the_whole_image(tmp_path, count):
    masks = np.zeros((count, 1, 64, 64))
    masks[..., 16:32, 8:40] = 1
    manifest, model = {"task": "instances"} | DEFECTS, lists([[8, 16, 40, 32]] * count, 1, masks, batch=False)
    refused(tmp_path, manifest, model, "set output.first_label")
    refused(tmp_path, with_keys(manifest, first_label=1), model, "set output.masks")
    assert found(tmp_path, with_keys(manifest, first_label=1, masks="image"), model, SQUARE) == BOX


@pytest.mark.parametrize("border", [0, 8])
def test_a_detector_that_crops_its_input_is_refused(tmp_path, border):
    body = constant("boxes", [[8, 16, 40, 32]]) + constant("labels", [0])
    body += "worst = ReduceMax <axes = [2, 3], keepdims = 0> (part) scores = Sigmoid (worst)"
    model = cropped([border] * 2, [64 - border] * 2, body)
    model = model.replace("float[] out", "float[] boxes, float[] scores, float[] labels")
    if border:
        refused(tmp_path, DETECTS, model, "does not look at 8 px.*export the model again")
    else:
        write_own(tmp_path, "own", DETECTS, model)
        seal_model(tmp_path / "models/own")
        assert judging(tmp_path)(plate(128, 128, (0, 0, 8, 8, 0))).verdict == Verdict.REJECT


def test_a_box_that_only_fills_up_the_list_is_no_fault(tmp_path):
    write_own(tmp_path, "own", DETECTS, lists([[0, 0, 1, 1]]).replace("{0.9}", "{0.0}"))
    assert judging(tmp_path)(SQUARE).verdict == Verdict.ACCEPT


def test_a_full_list_of_torchvision_may_have_dropped_more(tmp_path):
    model = lists([[8, 16, 40, 32]] * 100, 1, batch=False)
    write_own(tmp_path, "own", DETECTS | {"classes": ["good", "pit"]}, model)
    judge = judging(tmp_path, rules=[{"class": "pit", "verdict": "reject", "count": 100}])
    assert judge(SQUARE).reason == Reason.TOO_MANY_DEFECTS


def test_evaluation_reads_a_model_as_the_line_does(tmp_path):
    boxes = found(tmp_path, TABLES, rows(*CENTRED, 0.9, 0), task="detect", head="RTDETRDecoder")
    cv2.imwrite(str(tmp_path / "part.png"), PITTED)
    inspector = SampleInspector(load_recipe(tmp_path / "recipes/plate.yaml"), InferenceConfig())
    result = next(inspector.inspect([Sample(tmp_path / "part.png", (256, 192), "0" * 64, "pit")])).result
    assert [(defect.kind, defect.box) for defect in result.defects] == boxes
    assert open_model(load_model(tmp_path / "models/own/manifest.yaml"), InferenceConfig()).input.fit is None


@pytest.mark.parametrize(
    ("stain", "crack", "crack_box"),
    [(0.9, 0.4, (72, 56, 32, 16)), (0.9, 0.8, (72, 56, 8, 8)), (0.6, 0.9, (64, 48, 64, 34))],
    ids=["fainter than 0.5", "small", "slightly larger than the stain"],
)
def test_a_tolerated_class_hides_no_other_that_reaches_the_threshold(tmp_path, stain, crack, crack_box):
    def answer(image):
        scores, (x, y, width, height) = np.zeros((2, *image.shape), np.float32), crack_box
        scores[0, 48:80, 64:128] = stain
        scores[1, y : y + height, x : x + width] = crack * (image.min() == 0)
        return {"out": scores}

    manifest = with_keys({"classes": ["stain", "crack"]}, layout="multilabel_probabilities")
    rules = [{"class": "stain", "verdict": "reject", "area_px": 20_000}, {"class": "crack", "verdict": "reject"}]
    judge = standing_in(tmp_path, "segmentation", answer, manifest, threshold=0.3, rules=rules)
    assert judge(plate()).verdict == Verdict.ACCEPT
    assert judge(PITTED).verdict == Verdict.REJECT
    assert [defect.box for defect in judge(PITTED).defects if defect.kind == "crack"] == [crack_box]


def test_a_class_whose_faint_edge_shows_beside_a_tolerated_one_keeps_its_own_peak(tmp_path):
    scores = np.zeros((2, 192, 256), np.float32)
    scores[0, 48:80, 64:128], scores[1, 48:80, 120:148], scores[1, 48:80, 120:128] = 0.45, 0.25, 0.4
    manifest = with_keys({"classes": ["stain", "crack"]}, layout="multilabel_probabilities")
    rules = [{"class": "stain", "verdict": "reject", "area_px": 20_000}, {"class": "crack", "verdict": "reject"}]
    judge = standing_in(
        tmp_path,
        "segmentation",
        lambda _: {"out": scores},
        manifest,
        threshold=0.3,
        rules=rules,
        steps=[{"step": "resize", "width": 256, "height": 192}],
    )
    assert judge(plate()).verdict == Verdict.REJECT


def judging_multilabel(folder, scores, crack_rule):
    """A model that always gives these scores for stains and cracks, under a recipe that tolerates the stain."""
    manifest = with_keys({"classes": ["stain", "crack"]}, layout="multilabel_probabilities")
    rules = [
        {"class": "stain", "verdict": "reject", "area_px": 20_000},
        {"class": "crack", "verdict": "reject"} | crack_rule,
    ]

    def answer(image):
        return {"out": scores.copy() if image.shape == scores.shape[1:] else np.zeros((2, *image.shape), np.float32)}

    return standing_in(folder, "segmentation", answer, manifest, threshold=0.3, rules=rules)(plate(256, 192))


@pytest.mark.parametrize(("limit", "verdict"), [(1200, Verdict.REJECT), (4000, Verdict.ACCEPT)])
def test_a_class_that_is_partly_covered_is_measured_whole(tmp_path, limit, verdict):
    scores = np.zeros((2, 192, 256), np.float32)
    scores[0, 40:100, 40:140], scores[1, 60:76, 60:160] = 0.9, 0.45
    result = judging_multilabel(tmp_path, scores, {"area_px": limit})
    assert result.verdict == verdict
    assert [defect.area_px for defect in result.defects if defect.kind == "crack"] == [1600]


@pytest.mark.parametrize(("count", "verdict"), [(3, Verdict.REJECT), (4, Verdict.ACCEPT)])
def test_each_defect_under_a_tolerated_one_is_counted_once(tmp_path, count, verdict):
    scores = np.zeros((2, 192, 256), np.float32)
    scores[0, 40:100, 40:200] = 0.9
    for x in (50, 110, 170):
        scores[1, 60:76, x : x + 16] = 0.8
    assert judging_multilabel(tmp_path, scores, {"count": count}).verdict == verdict


def test_a_defect_that_is_strongest_where_it_is_covered_is_counted_once(tmp_path):
    scores = np.zeros((2, 192, 256), np.float32)
    scores[0, 40:100, 40:140], scores[1, 60:76, 60:140], scores[1, 60:76, 140:160] = 0.9, 0.45, 0.35
    assert judging_multilabel(tmp_path, scores, {"count": 2}).verdict == Verdict.ACCEPT


@pytest.mark.parametrize(("count", "keys"), [(100, {}), (100, {"first_label": 0}), (20, {"max_boxes": 20})])
def test_a_full_list_may_have_dropped_more_whatever_the_first_label(tmp_path, count, keys):
    rules = [{"class": "pit", "verdict": "reject", "count": 100}]
    for length, reason in ((count - 1, Reason.OK), (count, Reason.TOO_MANY_DEFECTS)):
        write_own(tmp_path, "own", with_keys(DETECTS, **keys), lists([[8, 16, 40, 32]] * length))
        assert judging(tmp_path, rules=rules)(SQUARE).reason == reason


def test_a_model_that_was_opened_without_a_recipe_still_refuses_to_look_under_its_own_limit(tmp_path):
    model = rows(8, 16, 40, 32, 0.9, 0)
    write_own(tmp_path, "own", TABLES, model, task="detect", end2end="False", args="{'nms': True}")
    opened = open_model(load_model(tmp_path / "models/own/manifest.yaml"), InferenceConfig())
    assert opened.find(RegionImage(SQUARE), ModelSettings(Tiles(), 0.25, 0.25, False), Stopwatch()).items
    with pytest.raises(Fault, match=r"drops all boxes under 0\.25"):
        opened.find(RegionImage(SQUARE), ModelSettings(Tiles(), 0.5, 0.1, False), Stopwatch())
