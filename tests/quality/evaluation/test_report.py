import base64
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from station.quality.evaluation.report.building import evaluation_markdown, evaluation_report, write_evaluation_report
from tests.quality.evaluation.plates import CLASSIFIER, CLEAR, WEAK, evaluated, shot, write_other


@pytest.fixture
def samples(tmp_path):
    return [
        shot(tmp_path, "sound"),
        shot(tmp_path, "found", "pit", CLEAR, part="twice"),
        shot(tmp_path, "other side", part="twice"),
        shot(tmp_path, "same side", grey=CLEAR, part="twice"),
        shot(tmp_path, "stained", grey=3),
        shot(tmp_path, "weak", "pit", WEAK, part="faint"),
        shot(tmp_path, "weaker", "pit", WEAK + 6, part="faint"),
        shot(tmp_path, "misplaced", "pit", CLEAR, mark=(60, 30, 4, 4)),
        shot(tmp_path, "misnamed", "burr", CLEAR),
        shot(tmp_path, "empty", "pit", CLEAR, mark=None),
        replace(shot(tmp_path, "lost"), image=tmp_path / "gone.png"),
    ]


def test_each_gallery_holds_the_worst_image_of_each_part(tmp_path, samples):
    galleries = evaluation_report(evaluated(tmp_path, samples)).galleries
    assert {each.title: [image.name.removesuffix(".png") for image in each.images] for each in galleries} == {
        "Escapes": ["weaker"],
        "False rejects": ["same side", "stained"],
        "Faults": ["gone"],
        "Labelled good, but with a confident finding": ["stained"],
        "One part labelled both ways": ["same side"],
        "Labelled defective, but with no response": ["misplaced"],
        "Found, but under another class": ["misnamed"],
        "Labelled defective, but nothing is marked": ["empty"],
    }


def test_a_picture_shows_the_label_and_the_finding_each_in_its_place(tmp_path):
    result = evaluated(tmp_path, [shot(tmp_path, "a", "pit", WEAK, mark=(60, 30, 4, 4))])
    url = evaluation_report(result).galleries[0].images[0].pictures()[0][1]
    image = cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_COLOR).astype(int)
    blueness = image[..., 0] - image[..., 2]
    for drawn, centre in ((blueness > 80, (32, 62)), (blueness < -80, (24, 24))):
        assert np.argwhere(drawn).mean(0) * 96 / image.shape[1] == pytest.approx(centre, abs=1)


@pytest.mark.parametrize("is_classifier", [False, True])
def test_an_escape_has_a_heat_map_that_peaks_at_the_defect(tmp_path, is_classifier):
    if is_classifier:
        text = CLASSIFIER.replace("probabilities)", "probabilities, float[1, 1, 64, 96] heat)")
        heat = "dark = Sub (low, grey) \n part = Div (dark, low) \n heat = Relu (part) \n pit = Relu"
        write_other(
            tmp_path / "models/toy", text.replace("pit = Relu", heat), "classification", ["good", "pit", "burr"]
        )
    steps = [{"step": "rectangle", "x": 8, "y": 4, "width": 80, "height": 48}]
    result = evaluated(tmp_path, [shot(tmp_path, "a", "pit", WEAK), shot(tmp_path, "b")], {"steps": steps})
    (heat,), none = (case.heat_maps for case in result.cases)
    assert np.argwhere(heat.levels > 128).mean(0) * 96 / 300 == pytest.approx((24, 24), abs=1) and not none
    assert "Heat map" in dict(evaluation_report(result).galleries[0].images[0].pictures())


def test_users_text_stays_text_and_the_page_needs_nothing_else(tmp_path, samples):
    odd = shot(tmp_path, "R&D 划痕", "<b>|x", part="<i>part")
    result = evaluated(tmp_path, [*samples, odd])
    write_evaluation_report(tmp_path / "new/report.html", result, title="<u>Line 3", notes=["<s>note"])
    page = (tmp_path / "new/report.html").read_text("utf-8")
    assert all(text in page for text in ("&lt;b&gt;|x", "&lt;i&gt;part", "&lt;u&gt;Line", "&lt;s&gt;", "R&amp;D 划痕"))
    assert not re.search(r'<[ius]>|<script|href="(?!#)|src="(?!data:)', page)
    assert "Line 3: the model is not good enough</h1>" in page and "3 of 7 defective images escaped" in page
    assert "<svg" in page
    assert r"| \<b\>\|x | 1 | 1 of 1 (100.0%) |" in evaluation_markdown(result)


@pytest.mark.parametrize(
    ("chosen", "said"), [(0, "escapes and AUROC cannot"), (1, "false rejects and AUROC cannot"), (-1, "1 unreadable")]
)
def test_a_set_of_one_sort_says_what_cannot_be_measured(tmp_path, samples, chosen, said):
    result = evaluated(tmp_path, [samples[chosen]])
    write_evaluation_report(tmp_path / "report.html", result, title="Plates")
    assert said in (tmp_path / "report.html").read_text("utf-8")
    assert said in evaluation_markdown(result)
