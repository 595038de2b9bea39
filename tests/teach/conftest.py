import pytest

from station.teach.networks.catalogue import COMPACT


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for network in COMPACT.values():
        monkeypatch.setattr(network, "side", 64)
