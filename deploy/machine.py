"""Makes the installer's changes to the PC: the user, the system files, the service, and the current release."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

USER = "station"
SYSTEM_FILES = {
    "station.service": "etc/systemd/system/station.service",
    "70-station.rules": "etc/udev/rules.d/70-station.rules",
    "60-station.conf": "etc/sysctl.d/60-station.conf",
    "station.tmpfiles": "etc/tmpfiles.d/station.conf",
}
_DEVICE_SETTINGS = (
    "udevadm control --reload",
    "udevadm trigger --subsystem-match=usb --attr-match=idVendor=2676",
    "udevadm trigger --subsystem-match=usb-serial --subsystem-match=tty",
    "sysctl --load /etc/sysctl.d/60-station.conf",
    "systemd-tmpfiles --create /etc/tmpfiles.d/station.conf",
)


class InstallError(Exception):
    """Says why the installer stopped."""


def run(command: Sequence[object], **options: Any) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", **options)
    if done.returncode:
        raise InstallError(f"{shlex.join(words[:6])} failed:\n{done.stderr[-2000:].strip()}")
    return str(done.stdout)


@dataclass(frozen=True)
class Machine:
    """Changes the PC on which Station is installed. Under another root than /, it only writes files."""

    root: Path

    @property
    def releases(self) -> Path:
        return self.root / "opt/station/releases"

    @property
    def folder(self) -> Path:
        return self.root / "var/lib/station"

    def release(self, role: str) -> Path | None:
        link = self.releases.with_name(role)
        return self.releases / link.readlink().name if link.exists() else None

    def set_links(self, **roles: Path | None) -> None:
        for role, release in roles.items():
            link, temporary = self.releases.with_name(role), self.releases.with_name(".link")
            (temporary if release else link).unlink(missing_ok=True)
            if release:
                temporary.symlink_to(release.relative_to(link.parent))
                temporary.replace(link)

    def add_user(self, release: Path) -> None:
        file = self._write("etc/sysusers.d/station.conf", _shipped(release, "station.sysusers"))
        run(["systemd-sysusers", f"--root={self.root}", file])

    def user(self) -> tuple[int, int, list[int]]:
        """Returns the service user's ID, its group's ID, and the IDs of all its groups."""
        users, groups = (self._table(name) for name in ("passwd", "group"))
        if not (row := next((row for row in users if row[0] == USER), None)) or row[5] != "/var/lib/station":
            raise InstallError(f"a user named {USER} exists, but is not the service's own. Rename that user first")
        return int(row[2]), int(row[3]), [int(row[3]), *(int(each[2]) for each in groups if USER in each[3].split(","))]

    def as_user(self, command: Sequence[object], folder: Path) -> str:
        uid, gid, groups = self.user()
        environment = {"PATH": os.defpath, "HOME": str(folder), "LOGNAME": USER, "PYTHONUTF8": "1"}
        return run(command, cwd=folder, env=environment, user=uid, group=gid, extra_groups=groups, umask=0o027)

    def make_station(self, release: Path) -> None:
        """Creates the station folder if there is none. An existing folder, even an empty one, stays as it is."""
        if not self.folder.exists():
            temporary = self.folder.with_name(".station.new")
            run(["rm", "-rf", temporary])
            temporary.parent.mkdir(parents=True, exist_ok=True)
            temporary.mkdir(0o750)
            os.chown(temporary, *self.user()[:2])
            self.as_user([release / "bin/station", "init", "."], temporary)
            temporary.rename(self.folder)

    def configure(self, release: Path) -> None:
        for name, place in SYSTEM_FILES.items():
            self._write(place, _shipped(release, name))
        uid, gid, groups = self.user()
        values = {"UID": uid, "GID": gid, "GROUPS": ",".join(map(str, groups)), "FOLDER": self.folder}
        script = _shipped(release, "station")
        for name, value in (values | {"PROGRAM": self.releases.with_name("current") / "bin/station"}).items():
            script = script.replace(f"@{name}@", shlex.quote(str(value)))
        self._write("usr/local/bin/station", script, 0o755)
        for command in ("systemctl daemon-reload", *_DEVICE_SETTINGS):
            if self.control(command) is None:
                print(f"warning: '{command}' failed. Its setting takes effect at the next boot")

    def enable(self) -> None:
        if self.control("systemctl enable station") is None:
            raise InstallError("'systemctl enable station' failed")

    def is_running(self) -> bool:
        """A service that is between two attempts to start counts as running."""
        state = self.control("systemctl show --property=ActiveState --value station")
        return (state or "").strip() not in ("inactive", "deactivating")

    def restart(self) -> bool:
        """systemd answers once the line has started, or has failed to."""
        return self.control("systemctl restart station") is not None

    def stop(self) -> None:
        self.control("systemctl stop station")

    def control(self, command: str) -> str | None:
        """Returns the command's output, or None if it failed."""
        with suppress(InstallError, OSError):
            return run(command.split()) if self.root == Path("/") else ""
        return None

    def _table(self, name: str) -> list[list[str]]:
        lines = (self.root / "etc" / name).read_text("utf-8", "replace").splitlines()
        return [line.split(":") for line in lines if line.count(":") >= 3]

    def _write(self, place: str, text: str, mode: int = 0o644) -> Path:
        path = self.root / place
        path.parent.mkdir(parents=True, exist_ok=True)
        with (temporary := path.with_name(f".{path.name}.new")).open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.chmod(mode)
        return temporary.replace(path)


def _shipped(release: Path, name: str) -> str:
    return (release / "deploy/linux" / name).read_text("utf-8")
