import pytest

from station.domain.errors import InputError
from station.store.station_lock import hold_station_lock, is_station_running
from tests.store.made_records import station_at


def test_a_second_station_on_the_same_records_is_refused(tmp_path):
    with hold_station_lock(context := station_at(tmp_path)):
        with pytest.raises(InputError, match="already, so stop that first"), hold_station_lock(context):
            pass
        assert is_station_running(context)
    assert not is_station_running(context)
