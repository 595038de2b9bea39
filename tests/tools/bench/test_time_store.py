import pytest

import large_store
import time_store
from station.domain.errors import InputError
from station.store.records import feed
from station.store.records.reading import query_records
from tests.store.inspected_parts import station_in


def test_a_made_store_is_one_that_the_line_could_have_written_and_keeps_its_size(tmp_path, monkeypatch):
    for name, value in (("LOOK_UPS", 3), ("REPORTS", 1), ("COMMITS", 32), ("COMMITS_PER_CHECKPOINT", 32)):
        monkeypatch.setattr(time_store, name, value)
    monkeypatch.setattr(large_store, "_PARTS_IN_A_SESSION", 400)
    monkeypatch.setattr("station.sim.example_station._PARTS", 1)
    context = large_store.station_with_records(tmp_path, 1000)
    items = feed.read_feed(context, feed.FeedCursor(), 2000)
    assert [item.sequence for item in items] == list(range(1, 1001))
    assert len({item.part.serial for item in items}) == len({item.id for item in items}) == 1000
    classes = sum(len({defect.kind for defect in item.part.result.defects}) for item in items)
    assert query_records(context.database, "SELECT count(*) AS n FROM part_classes") == [{"n": classes}]
    report = time_store.time_store(large_store.station_with_records(tmp_path, 1000), 1000)
    assert 400 < report["shift_parts"] <= 1000 and report["times_ms"]["commit"]["p50"] > 0
    assert query_records(context.database, "SELECT count(*) AS n FROM parts") == [{"n": 1000}]
    assert query_records(context.database, "SELECT sum(count) AS n FROM part_counts") == [{"n": 1032}]
    with pytest.raises(InputError, match="holds 1000 made-up parts"):
        large_store.station_with_records(tmp_path, 2000)


def test_a_real_station_never_gets_made_up_parts(tmp_path):
    context = station_in(tmp_path)
    with pytest.raises(InputError, match="Name another folder"):
        large_store.station_with_records(tmp_path, 1000)
    assert not context.database.exists()
