import errno
import sys

import numpy as np
import pytest
from PIL import Image

from station.store.images import tiff
from station.system.image_files import read_frame

NOISE = np.random.default_rng(0).integers(0, 256, (40, 70_000), np.uint8)
ONE_WHOLE_PIECE = NOISE.reshape(-1, 128)[:4095]


def refusing(number):
    def refuse(*_):
        raise OSError(number, "refused")

    return refuse


@pytest.mark.parametrize("only_cached", [False, True])
@pytest.mark.parametrize("frame", [NOISE[:1, :1], NOISE[:37, :61], NOISE[::2, :90:3].T, NOISE[:17], ONE_WHOLE_PIECE])
def test_two_libraries_read_back_every_pixel(tmp_path, monkeypatch, frame, only_cached):
    if only_cached:
        monkeypatch.setattr(tiff, "_open_direct", refusing(errno.EINVAL))
    tiff.write_tiff(path := tmp_path / "a.tiff", frame)
    assert path.stat().st_size == 128 + frame.size
    with Image.open(path) as image:
        assert np.array_equal(image, frame) and np.array_equal(read_frame(path), frame)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux writes past the cache")
def test_a_flush_that_fails_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", refusing(errno.EIO))
    with pytest.raises(OSError, match="refused"):
        tiff.write_tiff(tmp_path / "a.tiff", NOISE[:4])
