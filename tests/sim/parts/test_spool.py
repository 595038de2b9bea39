"""The simulated spools have the size, contrast and masks that inspection relies on."""

import cv2
import numpy as np
import pytest

from station.domain.arrays import Array
from station.sim.parts.spool import DEFECTS, FRAME_SIZE, render_spool


def silhouette(frame: Array) -> Array:
    """The outline of the one blob above grey 40, which has no holes."""
    contours, _ = cv2.findContours((frame > 40).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    assert len(contours) == 1
    return contours[0]


def test_the_seed_fixes_the_picture() -> None:
    frame, mask = render_spool(1, "dirt")
    again, mask_again = render_spool(1, "dirt")
    assert np.array_equal(frame, again)
    assert np.array_equal(mask, mask_again)
    assert not np.array_equal(frame, render_spool(2, "dirt")[0])


@pytest.mark.parametrize(("seed", "defect"), list(enumerate((None, *DEFECTS))))
def test_the_part_is_one_blob_of_nominal_size_clear_of_the_border(seed: int, defect: str | None) -> None:
    frame, mask = render_spool(seed, defect)
    assert frame.shape == mask.shape == FRAME_SIZE[::-1]
    assert frame.dtype == mask.dtype == np.uint8
    contour = silhouette(frame)
    assert sorted(cv2.minAreaRect(contour)[1]) == pytest.approx([608, 992], rel=0.005)
    assert contour.min() >= 60
    assert (contour.max(axis=(0, 1)) < np.array(FRAME_SIZE) - 60).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_good_part_is_well_exposed_and_has_an_empty_mask(seed: int) -> None:
    frame, mask = render_spool(seed)
    part = cv2.drawContours(np.zeros_like(frame), [silhouette(frame)], 0, (255,), cv2.FILLED)
    steel = frame[cv2.erode(part, np.ones((5, 5), np.uint8)) > 0]
    assert steel.min() > 55
    assert (steel == 255).mean() < 0.02
    assert not mask.any()


@pytest.mark.parametrize("defect", DEFECTS)
def test_the_mask_marks_where_the_part_differs_from_its_good_twin(defect: str) -> None:
    good, _ = render_spool(7)
    frame, mask = render_spool(7, defect)
    change = cv2.absdiff(frame, good)
    assert set(np.unique(mask)) == {0, 255}
    assert good[mask > 0].min() > 55
    assert change[mask > 0].mean() > 15
    assert (mask[change > 25] > 0).mean() > 0.9


def test_an_unknown_defect_is_refused() -> None:
    with pytest.raises(ValueError, match="unknown defect 'dent'"):
        render_spool(0, "dent")
