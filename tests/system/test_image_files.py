import cv2
import numpy as np
import pytest
import simplejpeg

from station.domain.errors import Fault, InputError
from station.system.image_files import read_frame, write_image
from station.system.image_folders import find_images
from tests.kit import plate


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tiff"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.98])
def test_a_truncated_file_is_a_fault(tmp_path, suffix, kept):
    data = cv2.imencode(suffix, plate())[1].tobytes()
    (tmp_path / "a").write_bytes(data[: int(kept * len(data))])
    with pytest.raises(Fault):
        read_frame(tmp_path / "a")


@pytest.mark.parametrize("save", [lambda i: i.astype(np.uint16) * 257, lambda i: np.dstack([i] * 3)])
@pytest.mark.parametrize("name", ["磁瓦 1.png", "a.tiff"])
def test_deep_and_colour_files_read_as_the_grey_one(tmp_path, save, name):
    write_image(tmp_path / name, save(plate()))
    assert (read_frame(tmp_path / name) == plate()).all()


def test_folders_patterns_and_files_give_each_image_once_in_name_order(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.PNG", "a[1].jpg", "sub/c.bmp", "Thumbs.db", "._b.PNG"):
        (tmp_path / name).touch()
    found = find_images([str(tmp_path / "*.PNG"), str(tmp_path), str(tmp_path / "a[1].jpg")])
    assert found == [tmp_path / name for name in ("a[1].jpg", "b.PNG", "sub/c.bmp")]
    with pytest.raises(InputError, match="no such file"):
        find_images([str(tmp_path / "absent")])


@pytest.mark.parametrize("text", ["file,label\nsub/a.jpg,good\n", "\ufeffLabel; File\r\n\r\ngood; sub\\a.jpg\r\n;\r\n"])
def test_a_parts_file_chooses_the_images(tmp_path, text):
    (tmp_path / "parts.csv").write_text(text, "utf-8")
    (tmp_path / "mask.png").touch()
    assert find_images([str(tmp_path)]) == [tmp_path / "sub/a.jpg"]


@pytest.mark.slow
@pytest.mark.parametrize("zeros", [1, 16, 4096])
def test_zeros_before_a_jpegs_end_marker_are_no_damage(tmp_path, zeros):
    noise = np.random.default_rng(0).integers(0, 256, (600, 16, 16), np.uint8)
    files = [cv2.imencode(".jpg", pixels)[1].tobytes() for pixels in noise]
    ending_in_zero = [data for data in files if data[-3] == 0]
    assert ending_in_zero
    for data in [*files[:10], *ending_in_zero]:
        (tmp_path / "whole").write_bytes(data)
        (tmp_path / "padded").write_bytes(data[:-2] + bytes(zeros) + data[-2:])
        assert (read_frame(tmp_path / "padded") == read_frame(tmp_path / "whole")).all()


@pytest.mark.parametrize(
    "damage",
    [lambda d: d[:-900] + b"\xff\xd9", lambda d: d[:4000] + d[6000:], lambda d: d[:-900] + bytes(90_000) + d[-2:]],
)
@pytest.mark.parametrize(("channels", "progressive"), [(1, 0), (3, 0), (3, 1)])
def test_a_jpeg_that_ends_well_but_lacks_data_is_a_fault(tmp_path, damage, channels, progressive):
    data = cv2.imencode(".jpg", np.dstack([plate()] * channels), [cv2.IMWRITE_JPEG_PROGRESSIVE, progressive])[1]
    (tmp_path / "a").write_bytes(data)
    assert (read_frame(tmp_path / "a") == cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)).all()
    (tmp_path / "a").write_bytes(damage(data.tobytes()))
    with pytest.raises(Fault):
        read_frame(tmp_path / "a")


def test_a_cmyk_jpeg_is_read(tmp_path):
    (tmp_path / "a").write_bytes(simplejpeg.encode_jpeg(np.dstack([plate()] * 4), colorspace="CMYK"))
    assert read_frame(tmp_path / "a").shape == plate().shape


def test_a_tiff_of_several_pages_is_a_fault(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tiff"), [plate(), plate(seed=1)])
    with pytest.raises(Fault, match="several pages"):
        read_frame(tmp_path / "a.tiff")


def test_a_file_may_be_listed_twice_only_alike(tmp_path):
    (tmp_path / "parts.csv").write_text("file,label\na.jpg,good\n./a.jpg,good\n")
    assert find_images([str(tmp_path)]) == [tmp_path / "a.jpg"]
    (tmp_path / "parts.csv").write_text("file,label\na.jpg,crack\n./a.jpg,good\n")
    with pytest.raises(InputError, match="listed twice"):
        find_images([str(tmp_path)])


def test_a_float_tiff_is_refused_for_what_it_is(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tiff"), plate().astype(np.float32))
    with pytest.raises(Fault, match="floating-point"):
        read_frame(tmp_path / "a.tiff")
