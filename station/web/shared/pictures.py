"""A stored frame, for a browser."""

from pathlib import Path

from flask import Response

from station.store.images.stored_frames import read_stored_image
from station.system.image_files import encode_image
from station.vision.defects.drawing import as_jpeg
from station.vision.geometry.transforms import resize_image


def picture_of(file: Path, longest_side: int | None) -> Response:
    """With no side given, every pixel as it was shot."""
    frame = read_stored_image(file)
    if longest_side is None:
        return Response(encode_image(frame, ".png"), mimetype="image/png")
    scale = min(1, max(16, longest_side) / max(frame.shape))
    width, height = (max(1, round(side * scale)) for side in frame.shape[::-1])
    return Response(as_jpeg(resize_image(frame, (width, height))), mimetype="image/jpeg")
