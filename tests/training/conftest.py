import pytest
import torch

from station.training.anomaly import fitting
from station.training.networks.table import COMPACT_NETWORKS


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for network in COMPACT_NETWORKS.values():
        monkeypatch.setattr(network, "side", 64)


@pytest.fixture
def short_fitting(monkeypatch):
    monkeypatch.setattr(fitting, "_STEPS", 60)
    monkeypatch.setattr(fitting, "_MAX_COPIES", 5)


@pytest.fixture
def two_threads():
    """`make test` gives each process one, with which no two models would be trained in parallel."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
