import sqlite3
from contextlib import closing

from station.app.fitness import check_folder
from station.store.records.record_store import RecordStore
from tests.scenarios.running import write_station


def test_a_release_says_whether_it_can_take_over_and_changes_nothing(tmp_path):
    write_station(tmp_path)
    assert check_folder(tmp_path) == {"problems": [], "migrates": []} and not (tmp_path / "data").exists()
    RecordStore(records := tmp_path / "data/records.sqlite").close()
    assert check_folder(tmp_path) == {"problems": [], "migrates": []}

    def after(statement):
        with closing(sqlite3.connect(records)) as connection, connection:
            connection.execute(statement)
        before, answer = records.read_bytes(), check_folder(tmp_path)
        assert records.read_bytes() == before
        return answer

    behind = after("DELETE FROM _sqlite_migrations WHERE rowid = (SELECT max(rowid) FROM _sqlite_migrations)")
    assert behind == {"problems": [], "migrates": [str(records)]}
    assert "newer release" in after("UPDATE _sqlite_migrations SET name = name || ' and more'")["problems"][0]
    write_station(tmp_path, from_a_later_release=1)
    assert "from_a_later_release" in check_folder(tmp_path)["problems"][0]
