import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from station.app.checks import station_check
from station.app.checks.data import check_disk
from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.domain.errors import InputError
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.status import DeviceHealth, LineStatus, RecipeStatus
from station.store import free_space
from station.store.station_lock import hold_station_lock, is_station_running
from station.vision.models import loaded_model
from station.vision.runtimes import cuda_libraries
from tests.kit import write_recipe

RUNNING = LineStatus(StationState.READY, True, RecipeStatus("plate", 7, "0" * 16))


@pytest.fixture
def busy():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]


def station_in(folder, port, serial="0815-0000", **sections):
    write_recipe(folder)
    write_recipe(folder, "lid", number=8)
    settings = {"recipe": "plate", "cameras": {"main": {"transport": "emulator", "serial": serial}}}
    defaults = {
        "plc": {"link": "tcp_server", "port": port},
        "web": {"enabled": False},
        "evidence": {"min_free_mb": 100},
    }
    write_yaml(folder / "station.yaml", settings | defaults | sections)
    return StationContext.load(folder)


def problems_in(folder, **options):
    return {check.subject: check.problems for check in station_check.check_station(folder, **options) if check.problems}


def test_a_wrong_serial_busy_ports_a_missing_library_and_a_full_disk_are_found_in_one_pass(tmp_path, monkeypatch, busy):
    class CpuOnly(loaded_model.OnnxRunner):
        def __init__(self, onnx, inference, spec):
            if inference.device != "cpu":
                raise InputError("ONNX Runtime could only use the CPU")
            super().__init__(onnx, inference, spec)

    monkeypatch.setattr(loaded_model, "OnnxRunner", CpuOnly)
    monkeypatch.setattr(cuda_libraries, "_loads", lambda name: "cudnn" not in name)
    monkeypatch.setattr(free_space, "shutil", SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=4096)))
    ports = {key: {"port": busy()} for key in ("plc", "web", "monitoring", "opcua")}
    servers = {key: section for key, section in ports.items() if key != "plc"}
    station_in(tmp_path, ports["plc"]["port"], "40012345", inference={"device": "cuda"}, **servers)
    write_recipe(tmp_path, "broken", number=9, region={"model": "absent"})

    found = problems_in(tmp_path)
    expected = {
        "inference": ["cudnn", "Install cuDNN 9.", "set inference.device to cpu"],
        "recipe broken": ["absent"],
        "camera main": ["40012345", "0815-0000", "0815-0015", "Correct cameras.main.serial"],
        "disk": ["no record can be written", "Free space"],
    }
    for subject, (key, section) in zip(("PLC link", "page", "monitoring", "OPC UA"), ports.items(), strict=True):
        expected[subject] = [f"port {section['port']} is in use", f"{key}.port"]
    assert found.keys() == expected.keys()
    for subject, (problem,) in found.items():
        assert all(words in problem for words in expected[subject]), problem


@pytest.mark.parametrize(("free_mb", "images_mb", "fails"), [(99, 0, True), (101, 0, False), (99, 500, False)])
def test_the_disk_fails_where_no_image_could_be_kept(tmp_path, monkeypatch, free_mb, images_mb, fails):
    monkeypatch.setattr(
        free_space, "shutil", SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=free_mb * 10**6))
    )
    monkeypatch.setattr(
        "station.app.checks.data.image_usage",
        lambda _: SimpleNamespace(bytes=images_mb * free_space.MB, marked_bytes=0),
    )
    context = station_in(tmp_path, 1)
    check = check_disk(context)
    assert ["no image can be kept" in problem for problem in check.problems] == [True] * fails


def test_a_crash_is_one_finding_and_two_servers_may_not_share_a_port(tmp_path, monkeypatch, busy):
    monkeypatch.setattr(station_check, "check_camera", lambda *_: {}["bug"])
    station_in(tmp_path, port := busy(), web={"port": port})
    found = problems_in(tmp_path)
    assert "crashed (KeyError)" in found["camera main"][0]
    assert f"plc.port and web.port are both {port}" in found["ports"][0]


@pytest.mark.parametrize("status", [RUNNING, None])
def test_a_running_station_is_named_and_left_alone(tmp_path, monkeypatch, busy, status):
    lights = {"l": {"protocol": "dollar", "port": str(tmp_path / "absent")}}
    context, touched = (
        station_in(tmp_path, busy(), web={"port": busy()}, lights=lights, inference={"device": "cuda"}),
        [],
    )
    for opener in (
        *("devices.open_camera", "devices.open_light", "devices.check_plc_link", "data.RecordStore"),
        *("recipes.RecordStore", "recipes.read_release_status", "station_check.check_inference"),
    ):
        monkeypatch.setattr(f"station.app.checks.{opener}", lambda *_, opener=opener: touched.append(opener))
    monkeypatch.setattr(station_check, "read_line_status", lambda _: status)
    with hold_station_lock(context):
        checks = list(station_check.check_station(tmp_path, on_running=lambda: touched.append("gave way")))
    assert (
        touched == ["gave way"]
        and not is_station_running(context)
        and not list(context.database.parent.glob("*.sqlite"))
    )
    assert [check.subject for check in checks if check.problems] == ([] if status else ["station"])
    assert ("is running plate" if status else "may be running") in checks[1].note + "".join(checks[1].problems)


def test_beside_a_running_line_its_own_faults_are_the_findings(tmp_path, monkeypatch):
    station_in(tmp_path, 1)
    lost = DeviceHealth("main", "camera", fault=Reason.CAMERA_LOST, detail="it was unplugged")
    status = LineStatus(StationState.FAULT, False, RUNNING.recipe, devices=(lost,))
    monkeypatch.setattr(station_check, "read_line_status", lambda _: status)
    assert problems_in(tmp_path) == {"camera main": ("it was unplugged. Check its cable and power",)}
