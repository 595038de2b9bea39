import threading

import pytest

from station.config.station_file import InferenceConfig
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.reinspection import OfflineRecipe, PartImages, reinspect
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from tests.kit import plate, write_recipe


@pytest.mark.parametrize("beside_line", [False, True])
def test_every_part_gets_a_result_in_order_and_a_bad_file_gives_a_fault(tmp_path, beside_line):
    readers = set()

    class Watched(PartImages):
        def read(self, views):
            readers.add(threading.current_thread())
            return super().read(views)

    write_image(tmp_path / "good.png", plate())
    (tmp_path / "damaged.png").write_bytes(b"not an image")
    parts = [Watched({"top": tmp_path / f"{name}.png"}) for name in ("damaged", "good", "gone")]
    parts += [Watched({"side": tmp_path / "good.png"}), Watched({})]
    recipe = OfflineRecipe(load_recipe(write_recipe(tmp_path)), InferenceConfig(threads=1), beside_line=beside_line)
    found = list(reinspect(parts, recipe))

    assert [each.part for each in found] == parts
    assert [(each.result.verdict, each.result.reason, bool(each.images)) for each in found] == [
        (Verdict.REJECT, Reason.UNREADABLE, False),
        (Verdict.ACCEPT, Reason.OK, True),
        (Verdict.REJECT, Reason.UNREADABLE, False),
        (Verdict.REJECT, Reason.FRAME_MISSING, True),
        (Verdict.REJECT, Reason.FRAME_MISSING, False),
    ]
    assert (threading.current_thread() in readers) == beside_line
