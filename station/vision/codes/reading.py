"""Reading all the codes in an image with zxing-cpp."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import zxingcpp

from station.domain import Array, as_grey
from station.vision.codes.patches import code_like_patches, prepared_images
from station.vision.geometry.transforms import transform_points

Symbology = Literal["datamatrix", "qr", "code128"]

_FORMATS: dict[Symbology, zxingcpp.BarcodeFormat] = {
    "datamatrix": zxingcpp.BarcodeFormat.DataMatrix,
    "qr": zxingcpp.BarcodeFormat.QRCode,
    "code128": zxingcpp.BarcodeFormat.Code128,
}
_SYMBOLOGIES = {kind: name for name, kind in _FORMATS.items()}
_CONTROL_NAMES = {"\x04": "EOT", "\t": "HT", "\n": "LF", "\r": "CR", "\x1c": "FS", "\x1d": "GS", "\x1e": "RS"}


@dataclass(frozen=True)
class Reading:
    """One code. `raw_text` is what it holds, and `text` is the same in printable characters."""

    text: str
    raw_text: str
    symbology: Symbology
    corners: Array


def read_codes(image: Array, symbology: Symbology | None) -> list[Reading]:
    """After the plain read, each other patch that looks like a code gets more effort. It could be a second code."""
    grey = cv2.normalize(as_grey(image), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    readings = _decode(grey, np.eye(3), symbology)
    for patch, to_image in code_like_patches(grey, [each.corners for each in readings]):
        for prepared, to_patch in prepared_images(
            patch, bars=symbology in (None, "code128"), cells=symbology != "code128"
        ):
            if found := _decode(prepared, to_image @ to_patch, symbology):
                readings += found
                break
    return readings


def _decode(grey: Array, to_image: Array, symbology: Symbology | None) -> list[Reading]:
    formats = zxingcpp.BarcodeFormats([_FORMATS[symbology]] if symbology else list(_FORMATS.values()))
    readings = []
    for number, code in enumerate(zxingcpp.read_barcodes(grey, formats, text_mode=zxingcpp.TextMode.Plain)):
        text = code.text
        if code.content_type == zxingcpp.ContentType.GS1:
            # Only the reader knows the lengths of GS1's fields, and it gives one form of the text for each call.
            text = zxingcpp.read_barcodes(grey, formats, text_mode=zxingcpp.TextMode.HRI)[number].text or text
        place = code.position
        corners = [
            (each.x, each.y) for each in (place.top_left, place.top_right, place.bottom_right, place.bottom_left)
        ]
        in_image = transform_points(np.array(corners, np.float64), to_image)
        readings.append(Reading(_printable(text), code.text, _SYMBOLOGIES[code.symbology], in_image))
    return readings


def _printable(text: str) -> str:
    """A character that cannot be seen is written by its name or number, such as `<GS>` or `<00>`."""
    hidden = {each for each in text if unicodedata.category(each) in ("Cc", "Cf", "Cs", "Zl", "Zp")}
    return text.translate({ord(each): f"<{_CONTROL_NAMES.get(each, f'{ord(each):02X}')}>" for each in hidden})
