"""The installer under a root folder of its own, with a toy program in place of Station."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
TOY = """#!/bin/sh
case "$1" in
    demo) echo '{{"answered": 10, "faults": {faults}}}' ;;
    init) echo "made by {version}" > station.yaml ;;
    -I) cat "answer-{version}" 2>/dev/null || echo '{{"problems": [], "migrates": []}}' ;;
    *) echo "{version} $LOGNAME $2" > "$1" ;;
esac
"""
# Unpacking a wheel is pip's job, and takes it seconds.
PIP = """
import os, sys, zipfile
assert "--no-index" in sys.argv
for name in ("station", "python"):
    os.path.lexists(path := f"{sys.prefix}/bin/{name}") and os.unlink(path)
    with open(os.open(path, os.O_CREAT | os.O_WRONLY, 0o755), "wb") as file:
        file.write(zipfile.ZipFile(sys.argv[-1]).read("toy"))
"""


@pytest.fixture
def pc(monkeypatch, program):
    program("systemd-sysusers")
    if os.geteuid():
        pytest.skip("the installer needs root")
    monkeypatch.syspath_prepend(DEPLOY)
    installer, bundler = import_module("install"), import_module("bundle")
    monkeypatch.setattr(os, "sync", lambda: None)
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        machine, orders = installer.Machine(Path(scratch, "a root")), []
        machine.releases.mkdir(parents=True)

        def control(_, command):
            orders.append(command)
            is_broken = "restart" in command and pc.roles()[0] in pc.broken
            if is_broken:
                pc.broken[pc.roles()[0]]()
            return None if is_broken else pc.state

        def bundle(version, faults=0, **facts):
            if not (folder := Path(scratch, version)).exists():
                shutil.copytree(DEPLOY, folder / "deploy", ignore=shutil.ignore_patterns("__pycache__"))
                (folder / "wheels").mkdir()
                toy = TOY.format(version=version, faults=faults)
                for wheel, name, text in [("pip-1.whl", "pip/__main__.py", PIP), ("station-1.whl", "toy", toy)]:
                    with zipfile.ZipFile(folder / "wheels" / wheel, "w") as archive:
                        archive.writestr(name, text)
                here = {"python": bundler.THIS_PYTHON, "machine": platform.machine(), "glibc": "2.17"}
                bundler.write_checksums(folder, here | {"version": version} | facts)
            return folder

        monkeypatch.setattr(installer.Machine, "control", control)
        pc = SimpleNamespace(machine=machine, bundle=bundle, orders=orders, state="active", broken={})
        pc.refused = lambda words: pytest.raises(installer.InstallError, match=words)
        pc.install = lambda version, **options: installer.install(machine, bundle(version), **options)
        pc.roll_back = lambda: installer.roll_back(machine)
        pc.roles = lambda: [(r := machine.release(role)) and r.name.split("-")[0] for role in ("current", "previous")]
        pc.answer = lambda version, problems="", migrates="": (machine.folder / f"answer-{version}").write_text(
            f'{{"problems": [{problems}], "migrates": [{migrates}]}}'
        )
        yield pc


def files(folder):
    return {path: (path.read_bytes(), path.stat().st_uid) for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_changes_nothing_and_restarts_nothing(pc):
    command = [sys.executable, pc.bundle("1") / "deploy/install.py", "--root", pc.machine.root]
    subprocess.run(command, check=True, timeout=60, umask=0o077)
    assert (pc.machine.root / "etc/systemd/system/station.service").read_text().count("Type=notify") == 1
    (pc.machine.folder / "station.yaml").write_text("edited")
    before = files(pc.machine.root)
    pc.install("1")
    assert files(pc.machine.root) == before and "systemctl restart station" not in pc.orders


def test_a_command_by_root_leaves_files_of_the_services_user_and_names_the_person(pc, program):
    program("setpriv")
    pc.install("1")
    assert pc.orders[-2:] == ["systemctl enable station", "systemctl restart station"]
    command = [pc.machine.root / "usr/local/bin/station", "note", "two words"]
    subprocess.run(command, check=True, timeout=60, env=os.environ | {"SUDO_USER": "engineer1"})
    assert (pc.machine.folder / "note").read_text() == "1 engineer1 two words\n"
    assert {uid for _, uid in files(pc.machine.folder).values()} == {pc.machine.user()[0]} != {0}


def test_upgrades_keep_the_last_release_the_data_and_a_stopped_service_as_they_are(pc):
    pc.install("1")
    data = files(pc.machine.folder)
    pc.install("2")
    pc.state = "inactive"
    pc.install("3")
    assert pc.roles() == ["3", "2"] and len(list(pc.machine.releases.iterdir())) == 2
    pc.roll_back()
    assert pc.roles() == ["2", "3"] and files(pc.machine.folder) == data
    assert pc.orders.count("systemctl restart station") == 2


def test_a_release_that_is_damaged_foreign_or_does_not_work_never_becomes_current(pc):
    pc.install("1")
    (pc.bundle("2") / "wheels/station-1.whl").write_bytes(b"cut short")
    pc.bundle("3", python="3.99")
    pc.bundle("4", faults=10)
    pc.answer("5", problems='"an unknown key"')
    pc.broken["6"] = lambda: None
    for version, words in zip(
        "23456", ["damaged", "3.99", "inspected none", "unknown key", "back, and runs"], strict=True
    ):
        with pc.refused(words):
            pc.install(version)
        assert pc.roles() == ["1", None]
    with pc.refused("no previous"):
        pc.roll_back()


def test_a_migration_needs_a_backup_and_no_release_is_set_on_a_store_that_it_cannot_open(pc):
    pc.install("1")
    pc.answer("2", migrates='"records.sqlite"')
    with pc.refused("--backed-up"):
        pc.install("2")
    assert pc.roles() == ["1", None]
    pc.broken["2"] = lambda: pc.answer("1", problems='"written by a newer release"')
    with pc.refused("It stays"):
        pc.install("2", backed_up=True)
    with pc.refused("newer release"):
        pc.roll_back()
    assert pc.roles() == ["2", "1"]


def test_a_python_that_the_service_cannot_see_is_refused(monkeypatch):
    monkeypatch.syspath_prepend(DEPLOY)
    releases = import_module("releases")
    releases.require_outside_homes(Path("/usr/bin/python3.11"))
    with pytest.raises(releases.InstallError, match="outside /home"):
        releases.require_outside_homes(Path("/home/engineer1/.pyenv/bin/python3.11"))
