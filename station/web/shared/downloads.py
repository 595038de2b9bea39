"""Makes responses that are not screens: downloads and pictures."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from flask import Response

from station.domain import as_8_bit, image_size
from station.quality.reports import ReportDocument, report_csv, report_html
from station.store.images import read_stored_image
from station.system import encode_image
from station.vision.defects import as_jpeg
from station.vision.geometry import resize_image
from station.web.shared.language import translator

Format = Literal["html", "csv"]


def attachment(content: Iterable[bytes] | Iterable[str] | bytes, name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def report_file(report: ReportDocument, format: Format, stem: str) -> Response:
    write = report_html if format == "html" else report_csv
    return attachment(write(report, translator().report_text), f"{stem}.{format}", f"text/{format}")


def picture_response(file: Path, longest_side: int | None) -> Response:
    """Send a stored image as a reduced JPEG. Without `longest_side`, send every pixel as a PNG."""
    frame = read_stored_image(file)
    if longest_side is None:
        return Response(encode_image(frame, ".png"), mimetype="image/png")
    scale = min(1, max(16, longest_side) / max(frame.shape))
    width, height = (max(1, round(side * scale)) for side in image_size(frame))
    return Response(as_jpeg(as_8_bit(resize_image(frame, (width, height)))), mimetype="image/jpeg")
