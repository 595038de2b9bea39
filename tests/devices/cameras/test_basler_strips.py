import numpy as np
from hypothesis import given, settings, strategies as st

from station.config.cameras import LineScan
from station.devices.cameras.basler.strips import Strip, StripJoiner
from station.domain.errors import Fault
from station.domain.reasons import Reason

HEIGHT = 16
PART = st.tuples(
    st.sampled_from([1, 15, 16, 17, 32, 40, 48, 49, 64, 100]),
    st.dictionaries(st.integers(0, 6), st.sampled_from(["lost", "missed", "stall"]), max_size=2),
)


@settings(max_examples=300)
@given(st.sampled_from(["count", "signal"]), st.sampled_from([16, 40, 48]), st.lists(PART, max_size=6))
def test_a_part_is_whole_and_its_own_or_else_one_fault(ends, limit, parts):
    scan = LineScan(lines=limit, ends=ends, strip_lines=HEIGHT)
    joiner, shots, expected, serial = StripJoiner(scan), [], {}, -1
    for part, (length, failures) in enumerate(parts):
        length = length if ends == "signal" else scan.strips * HEIGHT
        picture = np.stack([np.full(length, part), np.arange(length)], axis=1).astype(np.uint8)
        complete = ends == "count" or length <= limit
        for index, top in enumerate(range(0, length, HEIGHT)):
            serial += 1
            failure = failures.get(index)
            complete &= failure is None or (failure == "stall" and index == 0)
            if failure == "stall" and index:
                shots += joiner.fail_part(Reason.BELT_STOPPED, "") if joiner.last and joiner.last.part == part else []
            if failure != "lost":
                shots += joiner.add(
                    Strip(part, index, serial, picture[top : top + HEIGHT], failure == "missed", 0, part)
                )
                expected[part] = None
            assert joiner.lines <= limit
        if complete:
            expected[part] = picture[:limit]
        # Strips of which none came may as well have been the tail of a part that filled its last strip.
        before = expected.get(part - 1)
        if ends == "signal" and part not in expected and before is not None and len(before) % HEIGHT == 0:
            expected[part - 1] = None
    shots += joiner.end(serial) + joiner.fail_part(Reason.LINES_LOST, "")

    assert [shot.count for shot in shots] == list(expected)
    for shot in shots:
        picture = expected[shot.count]
        assert isinstance(shot.image, Fault) if picture is None else np.array_equal(shot.image, picture)
