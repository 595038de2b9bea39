"""Reading image files as the frames that a camera would deliver, and writing images."""

import base64
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from station.domain import GREY_8_BIT, Array, Fault, PixelLayout, Reason, from_12_bit

_RENDERER = "Station renderer"
_TAGS_BYTES = 512
MAX_FILE_BYTES = 2**30
KEPT_TIFF_HEADER_BYTES = 128
_KEPT_TIFF_START, _CHECKSUM_MARK = b"II*\0\x08\0\0\0\x09\0", b"SC"
_JPEG_START, _JPEG_END, _TIFF_STARTS = b"\xff\xd8", b"\xff\xd9", (b"II", b"MM")
_MOST_FINAL_ZEROS = 3
_WRONG_TYPE = "the pixels are floating-point, signed or 32-bit. Save the image with 8 or 16 bits"


def read_frame(path: Path, layout: PixelLayout = GREY_8_BIT) -> Array:
    """Reads a file, and keeps its colour and its 16 bits if `layout` uses them. A grey or 8-bit file stays so.

    A file that is cut short, or that its decoder finds damaged, raises Fault.
    Most formats have no checksum, so damage that leaves a well-formed file is not noticed.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Fault(Reason.UNREADABLE, "the file is larger than 1 GiB")
        return decode_frame(_encoded(path), layout)
    except OSError as error:
        raise Fault(Reason.UNREADABLE, str(error.strerror)) from error


def holds_12_bits(path: Path) -> bool:
    """Whether `read_frame` takes 4095 as white in this 16-bit file."""
    return _holds_12_bits(_encoded(path))


def _encoded(path: Path) -> Array:
    return _embedded(path) if path.suffix.lower() == ".json" else np.fromfile(path, np.uint8)


def _embedded(path: Path) -> Array:
    """Reads the image inside a Labelme file, which may be its only copy."""
    try:
        return np.frombuffer(base64.b64decode(json.loads(path.read_bytes())["imageData"]), np.uint8)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Fault(Reason.UNREADABLE, "the file is not an image, and has none as imageData") from error


def decode_frame(data: Array, layout: PixelLayout = GREY_8_BIT) -> Array:
    if not data.size:
        raise Fault(Reason.UNREADABLE, "the file is empty")
    try:
        # Unlike imread, imdecode refuses a truncated JPEG and takes any file name.
        frame = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_ANYCOLOR if layout.colour else 0))
        if frame is not None:
            _require_one_whole_picture(data)
            frame = frame if frame.dtype == np.uint8 else _from_deep_file(data, frame, layout)
        elif cv2.imdecode(data, cv2.IMREAD_UNCHANGED) is not None:
            raise Fault(Reason.UNREADABLE, _WRONG_TYPE)
    except cv2.error as error:
        raise Fault(Reason.UNREADABLE, "the image is damaged, or has more than 268 megapixels") from error
    if frame is None:
        raise Fault(Reason.UNREADABLE, "the file is truncated, damaged or not an image")
    return frame


def _from_deep_file(data: Array, frame: Array, layout: PixelLayout) -> Array:
    if frame.dtype != np.uint16:
        raise Fault(Reason.UNREADABLE, _WRONG_TYPE)
    if frame.max() < 2**12 and _holds_12_bits(data):
        return layout.reduce(from_12_bit(frame))
    # The decoder's own 8 bits are those that models and recipes for such files were made with.
    reduced = None if layout.deep else cv2.imdecode(data, cv2.IMREAD_ANYCOLOR if layout.colour else 0)
    return frame if reduced is None else reduced


def _holds_12_bits(data: Array) -> bool:
    """Whether white is 4095. A dark picture that was scaled up from 8 or 12 bits is known by its lowest bits."""
    pixels = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None or pixels.max() >= 2**12 or _is_stored_frame(data):
        return False
    return bool((pixels % 16).any() and (pixels % 257).any())


def pixel_checksum(pixels: memoryview) -> bytes:
    """The checksum at the end of the header of the TIFF files that the line stores. Other programs ignore it."""
    return _CHECKSUM_MARK + zlib.crc32(pixels).to_bytes(4)


def _is_stored_frame(data: Array) -> bool:
    # The four zeros end the list of tags.
    mark = data[KEPT_TIFF_HEADER_BYTES - 10 : KEPT_TIFF_HEADER_BYTES - 4].tobytes()
    return data[:10].tobytes() == _KEPT_TIFF_START and mark == bytes(4) + _CHECKSUM_MARK


def _require_one_whole_picture(data: Array) -> None:
    start, stated = data[:2].tobytes(), data[KEPT_TIFF_HEADER_BYTES - 6 : KEPT_TIFF_HEADER_BYTES].tobytes()
    if _is_stored_frame(data) and stated != pixel_checksum(data[KEPT_TIFF_HEADER_BYTES:].data):
        raise Fault(Reason.UNREADABLE, "the file is damaged: its pixels do not match their checksum")
    if start in _TIFF_STARTS and cv2.imdecodemulti(data, cv2.IMREAD_GRAYSCALE, range=(1, 2))[0]:
        raise Fault(Reason.UNREADABLE, "the TIFF has several pages. Save each as a file of its own")
    if start == _JPEG_START and (damage := _jpeg_damage(data)) and all(map(_jpeg_damage, _unpadded(data.tobytes()))):
        raise Fault(Reason.UNREADABLE, f"the JPEG is damaged ({damage}). Copy it again from its source")


def _jpeg_damage(data: Array | bytes) -> str | None:
    """OpenCV only warns about damaged data, so another decoder checks it. Its smallest scale reads every byte."""
    try:
        inks = simplejpeg.decode_jpeg_header(data)[2] in ("CMYK", "YCCK")
        simplejpeg.decode_jpeg(data, "CMYK" if inks else "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        return str(error)
    return None


def _unpadded(jpeg: bytes) -> Iterator[bytes]:
    """The file without the zeros that some cameras put before its end marker.

    The first few zeros may be part of the picture. If more are needed, the zeros have replaced lost data.
    """
    padded = jpeg.rpartition(_JPEG_END)[0]
    picture = padded.rstrip(b"\0")
    for zeros in range(min(len(padded) - len(picture), _MOST_FINAL_ZEROS + 1)):
        yield picture + bytes(zeros) + _JPEG_END


def encode_image(image: Array, suffix: str) -> bytes:
    """Encodes in the format that the suffix names. A TIFF is not compressed, for speed."""
    plain = [cv2.IMWRITE_TIFF_COMPRESSION, 1, cv2.IMWRITE_TIFF_ROWSPERSTRIP, len(image)]
    return cv2.imencode(suffix, image, plain if suffix == ".tiff" else [])[1].tobytes()


def write_image(path: Path, image: Array) -> None:
    path.write_bytes(encode_image(image, path.suffix))


def write_rendered(path: Path, image: Array) -> None:
    """Writes a TIFF with a tag that says that it was rendered, which stays with every copy."""
    from PIL import Image
    from PIL.TiffImagePlugin import SAMPLESPERPIXEL

    # Pillow leaves this tag at its default, and without it pylon's emulator cannot load the file.
    pixels, channels = (image, 1) if image.ndim == 2 else (cv2.cvtColor(image, cv2.COLOR_BGR2RGB), 3)
    Image.fromarray(pixels).save(path, "TIFF", software=_RENDERER, tiffinfo={SAMPLESPERPIXEL: channels})


def is_rendered(path: Path) -> bool:
    with path.open("rb") as file:
        return _RENDERER.encode() in file.read(_TAGS_BYTES)
