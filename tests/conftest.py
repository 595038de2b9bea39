import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import station  # noqa: F401  (switches telemetry off before a test imports ONNX Runtime)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

REALTIME_FOLDERS = ("devices", "scenarios")
SLOW_FOLDERS = (
    *("browser", "cli", "devices", "line/commands", "plant", "scenarios", "store/repair", "training", "web/screens"),
    *("quality/appearance", "quality/calibration", "quality/damage", "quality/release", "sim/parts"),
)
# Files are handed out in order, and a long one that came last would leave the other workers idle.
LONGEST_FIRST = ("test_tasks.py", "test_training_run.py", "test_slim.py", "test_published.py", "test_run.py")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any skipped test that does not need a GPU")


def pytest_itemcollected(item):
    folders = {folder.as_posix() for folder in item.path.relative_to(Path(__file__).parent).parents}
    if folders.intersection(REALTIME_FOLDERS) and not item.get_closest_marker("patient"):
        item.add_marker("realtime")
    if folders.intersection(SLOW_FOLDERS):
        item.add_marker("slow")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST_FIRST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def tiles():
    folder = Path(os.environ.get("STATION_TEST_DATA", "unset")) / "magnetic-tile"
    if not folder.is_dir():
        pytest.skip("STATION_TEST_DATA does not name a folder that holds magnetic-tile")
    return folder.resolve()


@pytest.fixture(scope="session")
def program():
    """The path of a system program; skips the test without it."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")
