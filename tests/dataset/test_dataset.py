from pathlib import Path

import pytest

from station.core.errors import InputError
from station.core.images import write_image
from station.dataset.folds import split_by_part
from station.dataset.masks import Sample, read_samples
from tests.kit import plate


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
