"""Unpacks and checks a release: a virtual environment made from a bundle, with its deploy files and manual."""

import json
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from bundle import THIS_PYTHON, digest
from machine import InstallError, Machine, run

_COMPLETE_MARKER = ".whole"
_TRIAL_PARTS = 10
_UNPACKED_TIMES = 3


def unpack(machine: Machine, bundle: Path) -> Path:
    """Installs the bundle beside the other releases, under a name that changes whenever its content does."""
    files = _verified(bundle)
    facts = json.loads((bundle / "bundle.json").read_bytes())
    _require_matching_platform(facts)
    if machine.root == Path("/"):
        require_outside_homes(Path(sys.executable).resolve())
    release = machine.releases / f"{facts['version']}-{digest(bundle / 'SHA256SUMS')[:8]}"
    if (release / _COMPLETE_MARKER).exists():
        return release
    shutil.rmtree(release, ignore_errors=True)
    wheels = [bundle / name for name in files if name.endswith(".whl")]
    # The records may share this disk, and a full one stops the line.
    if shutil.disk_usage(machine.releases).free < (needed := _UNPACKED_TIMES * sum(w.stat().st_size for w in wheels)):
        raise InstallError(f"{machine.releases} needs {needed / 1e6:.0f} MB free")
    print(f"Installing {release.name}", flush=True)
    try:
        _fill(release, bundle, files, wheels)
    except BaseException:
        shutil.rmtree(release, ignore_errors=True)
        raise
    return release


def run_demo_trial(machine: Machine, release: Path) -> None:
    """Runs the demo as the service's user, in a temporary folder. A busy PC may make some of the parts late."""
    with tempfile.TemporaryDirectory() as scratch:
        os.chown(scratch, *machine.user()[:2])
        demo = [release / "bin/station", "demo", "--parts", _TRIAL_PARTS, "--json"]
        summary = json.loads(machine.as_user(demo, Path(scratch)))
    if summary["answered"] <= summary["faults"]:
        raise InstallError(f"{release.name} inspected none of the demo's {_TRIAL_PARTS} parts, so it is not used")


def check_takeover(machine: Machine, release: Path) -> list[str]:
    """Returns the databases that the release would migrate. Refuses a release that cannot run the station."""
    if not (machine.folder / "station.yaml").exists():
        return []
    if machine.folder.stat().st_uid != machine.user()[0]:
        raise InstallError(f"{machine.folder} belongs to another user. Run 'chown -R station: {machine.folder}' first")
    command = [release / "bin/python", "-I", "-m", "station.app.fitness", machine.folder]
    fitness = json.loads(machine.as_user(command, machine.folder))
    if fitness["problems"]:
        advice = "If the store was migrated, see 'Go back to the previous version' in docs/guides/controls/install.md"
        raise InstallError("\n".join([f"{release.name} cannot run this station:", *fitness["problems"], advice]))
    return list(fitness["migrates"])


def require_outside_homes(python: Path) -> None:
    """A release links to its Python. The trial may well see one in a home folder, but the service cannot."""
    if any(python.is_relative_to(home) for home in ("/home", "/root")):
        raise InstallError(f"the service cannot see {python}. Run this with a Python outside /home and /root")


def _verified(bundle: Path) -> list[str]:
    """Only the files that are listed are ever installed."""
    if not (bundle / "SHA256SUMS").exists():
        raise InstallError(f"{bundle} is not a bundle, because it has no file SHA256SUMS")
    sums = {line[66:]: line[:64] for line in (bundle / "SHA256SUMS").read_text("utf-8").splitlines()}
    if bad := [name for name, sum_ in sums.items() if not (bundle / name).is_file() or digest(bundle / name) != sum_]:
        raise InstallError(f"the bundle is damaged. Copy it again. Missing or changed: {', '.join(bad[:10])}")
    return list(sums)


def _require_matching_platform(facts: dict[str, str]) -> None:
    library, version = platform.libc_ver()
    is_recent = library == "glibc" and [*map(int, version.split("."))] >= [*map(int, facts["glibc"].split("."))]
    if (facts["python"], facts["machine"]) != (THIS_PYTHON, platform.machine()) or not is_recent:
        raise InstallError(
            "the bundle is for Python {python} on {machine} with glibc {glibc} or newer, ".format(**facts)
            + f"and this is Python {THIS_PYTHON} on {platform.machine()} with {library or 'no glibc'} {version}"
        )


def _fill(release: Path, bundle: Path, files: list[str], wheels: list[Path]) -> None:
    run([sys.executable, "-I", "-m", "venv", "--without-pip", release])
    (pip,) = [wheel for wheel in wheels if wheel.name.startswith("pip-")]
    install = ["--isolated", "--disable-pip-version-check", "install", "--no-index", "--no-cache-dir"]
    run([release / "bin/python", "-I", pip / "pip", *install, *wheels])
    for name in files:
        if not name.endswith(".whl"):
            (release / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle / name, release / name)
    os.sync()
    (release / _COMPLETE_MARKER).touch()
