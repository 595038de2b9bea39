import pytest

from station.teach.networks.compact import COMPACT


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for network in COMPACT.values():
        monkeypatch.setattr(network, "batch", (16, 64))
