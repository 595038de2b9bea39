import pytest

from station.domain.errors import InputError
from station.store.presence import is_present, present
from tests.store.made import station_at


def test_a_second_station_on_the_same_records_is_refused(tmp_path):
    with present(context := station_at(tmp_path)):
        with pytest.raises(InputError, match="runs on this already"), present(context):
            pass
        assert is_present(context)
    assert not is_present(context)
