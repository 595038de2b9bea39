"""Makes the offline bundle: `make bundle`. It needs pip and a package index; the bundle needs neither."""

import argparse
import hashlib
import json
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
THIS_PYTHON = "{}.{}".format(*sys.version_info)
OLDEST_GLIBC = 2, 31
_COPIED_FROM_SOURCE = ("deploy", "docs", "README.md", "CHANGELOG.md", "LICENSE")


def collect_bundle(bundle: Path, python: str = THIS_PYTHON, extras: str = "opcua") -> None:
    """Collects the wheels. pip chooses dependencies for this PC, so the bundle fits only its system and processor."""
    if sys.platform != "linux":
        raise SystemExit("error: make the bundle on Linux, with the same kind of processor as the station's")
    machine, wheels = platform.machine(), bundle / "wheels"
    tags = [f"manylinux_2_{minor}" for minor in range(OLDEST_GLIBC[1], 4, -1)] + ["manylinux2014", "manylinux1"]
    target = ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={tag}_{machine}" for tag in tags)]
    with tempfile.TemporaryDirectory() as built:
        _pip("wheel", "--no-deps", "--wheel-dir", built, SOURCE)
        (wheel,) = Path(built).iterdir()
        # With pip itself, which Debian's Python lacks.
        _pip("download", *target, "--dest", wheels, "-c", SOURCE / "constraints.txt", f"{wheel}[{extras}]", "pip")
    for name in _COPIED_FROM_SOURCE:
        if (SOURCE / name).is_dir():
            shutil.copytree(SOURCE / name, bundle / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(SOURCE / name, bundle / name)
    glibc = "{}.{}".format(*OLDEST_GLIBC)
    write_checksums(bundle, {"version": _version(), "python": python, "machine": machine, "glibc": glibc})


def write_checksums(bundle: Path, facts: dict[str, str]) -> None:
    (bundle / "bundle.json").write_text(json.dumps(facts, indent=2) + "\n", "utf-8")
    files = sorted(path for path in bundle.rglob("*") if path.is_file() and path.name != "SHA256SUMS")
    sums = [f"{digest(path)}  {path.relative_to(bundle).as_posix()}\n" for path in files]
    (bundle / "SHA256SUMS").write_text("".join(sums), "utf-8")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _version() -> str:
    return str(tomllib.loads((SOURCE / "pyproject.toml").read_text("utf-8"))["project"]["version"])


def _pip(*arguments: object) -> None:
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *map(str, arguments)]
    if subprocess.run(command).returncode:
        raise SystemExit("error: pip could not gather the wheels; its reason is above")


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.isdir() else 0o644
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=THIS_PYTHON, help="the station's Python version (default: %(default)s)")
    parser.add_argument("--extras", default="opcua", help="separated by commas (default: %(default)s)")
    parser.add_argument("--into", type=Path, default=SOURCE / "dist", help="the folder for the bundle")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        collect_bundle(Path(scratch), options.python, options.extras)
        facts = json.loads(Path(scratch, "bundle.json").read_bytes())
        name = "station-{version}-python{python}-linux-{machine}".format(**facts)
        options.into.mkdir(parents=True, exist_ok=True)
        with tarfile.open(file := options.into / f"{name}.tar", "w") as archive:
            archive.add(scratch, name, filter=_anonymous)
    file.with_name(f"{file.name}.sha256").write_text(f"{digest(file)}  {file.name}\n", "utf-8")
    print(f"{file}: {file.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
