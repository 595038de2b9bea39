"""Installs or upgrades Station as a systemd service. It is safe to run again, and it never changes a station's data.

From an unpacked bundle it needs no network. From a checkout it first gathers a bundle's wheels with pip.
"""

# ruff: noqa: E402

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("error: Station needs Python 3.11 or newer")
sys.dont_write_bytecode = True

import argparse
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from bundle import SOURCE, collect_bundle
from machine import InstallError, Machine
from releases import check_takeover, run_demo_trial, unpack


def install(machine: Machine, bundle: Path, *, backed_up: bool = False) -> None:
    release = unpack(machine, bundle)
    machine.add_user(release)
    if release != machine.release("current"):
        print(f"Trying {release.name} on the demo", flush=True)
        run_demo_trial(machine, release)
        if (migrates := check_takeover(machine, release)) and not backed_up:
            raise InstallError(
                f"{release.name} will migrate {', '.join(migrates)}, which the present release then cannot open.\n"
                "Take a backup with 'station backup', and run this again with --backed-up"
            )
    switch(machine, release)
    for old in set(machine.releases.iterdir()) - {release, machine.release("previous")}:
        shutil.rmtree(old)
    print(f"{release.name} is installed. The station's folder is {machine.folder}")


def roll_back(machine: Machine) -> None:
    if not (previous := machine.release("previous")):
        raise InstallError("there is no previous release")
    check_takeover(machine, previous)
    switch(machine, previous)
    print(f"{previous.name} is the current release again")


def switch(machine: Machine, release: Path) -> None:
    """Makes a release the current one. A service that someone has stopped stays stopped."""
    old, older = machine.release("current"), machine.release("previous")
    if old == release:
        machine.configure(release)
        return
    is_wanted = not old or machine.is_running()
    machine.configure(release)
    if not old:
        machine.make_station(release)
        machine.enable()
    machine.set_links(previous=old, current=release)
    if not is_wanted or machine.restart():
        return
    problem = f"{release.name} did not start. 'journalctl -u station' shows why"
    if not old:
        raise InstallError(problem)
    # Stopped first, or a further try could migrate the store just after it was examined.
    machine.stop()
    try:
        check_takeover(machine, old)
    except InstallError as error:
        machine.restart()
        raise InstallError(f"{problem}. It stays installed, because {error}") from None
    machine.configure(old)
    machine.set_links(current=old, previous=older)
    outcome = "and runs" if machine.restart() else "but does not start either"
    raise InstallError(f"{problem}. {old.name} is back, {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollback", action="store_true", help="switch to the previous release")
    parser.add_argument("--backed-up", action="store_true", help="go on although the store will be migrated")
    parser.add_argument("--root", type=Path, default=Path("/"), help="install under this folder, and start nothing")
    options = parser.parse_args()
    if os.geteuid():
        raise InstallError("run this as root")
    os.umask(0o022)
    machine = Machine(options.root.resolve())
    machine.releases.mkdir(parents=True, exist_ok=True)
    with machine.releases.with_name(".lock").open("wb") as lock, tempfile.TemporaryDirectory() as scratch:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InstallError("another installer is running") from None
        if options.rollback:
            roll_back(machine)
        elif (SOURCE / "pyproject.toml").exists():
            collect_bundle(Path(scratch))
            install(machine, Path(scratch), backed_up=options.backed_up)
        else:
            install(machine, SOURCE, backed_up=options.backed_up)


if __name__ == "__main__":
    try:
        main()
    except (InstallError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
