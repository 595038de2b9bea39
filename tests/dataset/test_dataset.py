from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from station.core.errors import InputError
from station.core.images import write_image
from station.core.judgement import Judgement, Verdict
from station.core.reasons import Reason
from station.dataset.folds import split_by_part
from station.dataset.masks import Sample, read_samples
from station.dataset.scoring import Scored, auroc, choose_thresholds
from tests.kit import plate

SCORES = st.lists(st.integers(5, 999).map(lambda n: n / 1000), min_size=1, max_size=40)


@given(SCORES, SCORES)
def test_auroc_is_the_share_of_pairs_in_the_right_order(good, bad):
    pairs = [(b > g) + (b == g) / 2 for g in good for b in bad]
    assert auroc(np.array(good), np.array(bad)) == pytest.approx(np.mean(pairs))


@given(SCORES, SCORES, st.sampled_from([0, 0.05, 0.2]))
def test_thresholds_keep_to_the_escape_rate(good, bad, rate):
    scored = [
        Scored(Sample(Path(), None, label), Judgement(Verdict.ACCEPT, Reason.OK, score=score))
        for label, scores in (("good", good), ("pit", bad))
        for score in scores
    ]
    chosen = choose_thresholds(scored, rate)
    assert sum(score < (chosen.doubt or chosen.threshold) for score in bad) <= rate * len(bad)


def test_no_part_is_in_two_folds():
    folds = split_by_part([Sample(Path(str(n)), None, "good", f"part{n % 9}") for n in range(50)])
    assert sum(len({sample.part for sample in fold}) for fold in folds.values()) == 9
    assert len(folds) == 4
    with pytest.raises(InputError, match="more than one fold"):
        split_by_part([Sample(Path(fold), None, "good", "one", fold) for fold in "12"])
    with pytest.raises(InputError, match="names no fold"):
        split_by_part([Sample(Path("a"), None, "good", "one", "1"), Sample(Path("b"), None, "good", "two")])


def test_a_defective_image_is_never_silently_good(tmp_path):
    (tmp_path / "Pit").mkdir()
    write_image(tmp_path / "Pit/a.png", plate())
    with pytest.raises(InputError, match="labelled pit, but has no mask"):
        read_samples(tmp_path)
    write_image(tmp_path / "Pit/a_mask.png", plate(10, 10))
    (sample,) = read_samples(tmp_path)
    with pytest.raises(InputError, match="the mask is 10x10 px, but its image is 256x192"):
        sample.read()
