"""The lossless frames and the compressed images of a part are saved independently of each other."""

from unittest.mock import Mock

from station.line.workers import image_writer
from station.store.images.image_store import ImageStore
from station.store.images.stored_images import image_usage, stored_images_of
from tests.store.inspected_parts import PIT, Inspection, station_in


def test_a_reject_keeps_its_lossless_frames_if_the_compression_fails(tmp_path, monkeypatch, caplog):
    line = Inspection(context := station_in(tmp_path))
    monkeypatch.setattr(image_writer, "compress_frame", Mock(side_effect=ValueError("no encoder")))
    stored = stored_images_of(context, line.run(PIT).key)
    assert stored.files and not stored.compressed
    assert image_usage(context).lost == 0 and "no encoder" in caplog.text


def test_a_reject_keeps_its_compressed_images_if_its_lossless_frames_fail(tmp_path, monkeypatch):
    line = Inspection(context := station_in(tmp_path))
    monkeypatch.setattr(ImageStore, "save_frames", Mock(side_effect=OSError("no room")))
    stored = stored_images_of(context, line.run(PIT).key)
    assert stored.compressed and not stored.files and image_usage(context).lost == 1
