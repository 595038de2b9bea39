"""A patch that no longer fits the code must fail its test. The proof must not count it as a fault that it found."""

from types import SimpleNamespace

import pytest

from tests.scenarios import sabotage

pytestmark = pytest.mark.patient


def start_station(folder, *patch):
    (folder / "station1").mkdir()
    sabotage.sabotaged(lambda: [patch])(SimpleNamespace(folder=folder / "station1"), None, None).close()


def test_a_patch_of_a_missing_name_fails_the_test(tmp_path):
    with pytest.raises(AttributeError):
        start_station(tmp_path, SimpleNamespace(), "_guard", lambda: True)
    with pytest.raises(AssertionError, match="_guard"):
        sabotage.require_applied(tmp_path)


def test_a_replacement_that_raises_fails_the_test(tmp_path):
    owner = SimpleNamespace(guard=None)
    start_station(tmp_path, owner, "guard", lambda: owner.renamed)
    sabotage.require_applied(tmp_path)
    with pytest.raises(AttributeError):
        owner.guard()
    with pytest.raises(AssertionError, match="renamed"):
        sabotage.require_applied(tmp_path)


def test_a_station_that_was_never_patched_fails_the_test(tmp_path):
    with pytest.raises(AssertionError, match="no station was patched"):
        sabotage.require_applied(tmp_path)
