import pytest

from station.system.read_ahead import prefetch


@pytest.mark.parametrize("depth", [0, 1, 2, 50])
def test_results_and_errors_stay_with_their_items(depth):
    found = []
    for item, result in prefetch(lambda n: 12 // n, [3, 0, 4, 6, 0], depth):
        try:
            found.append((item, result()))
        except ZeroDivisionError:
            found.append((item, None))
    assert found == [(3, 4), (0, None), (4, 3), (6, 2), (0, None)]


def test_no_more_than_the_depth_waits_in_memory():
    items = iter(range(100))
    reader = prefetch(str, items, 2)
    assert next(reader)[1]() == "0"
    reader.close()
    assert next(items) == 3
