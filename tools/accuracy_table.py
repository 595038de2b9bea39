"""Teach each public set with the defaults, and print its accuracy on parts that the models did not see.

python tools/accuracy_table.py DATA OUT [ROW ...]

DATA has a folder for each set. A row whose result is in OUT already is not taught again.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

FEW_GOOD, FEW_BAD = 10, 3


@dataclass(frozen=True)
class Row:
    """A set, and the task to teach. With `few`, only some parts of fold 1 are taught, and the other folds test."""

    folder: str
    task: str
    few: bool = False


ROWS = {
    **{f"{name}-good": Row(name, "anomaly") for name in ("screw", "casting", "commutator", "fabric", "magnetic-tile")},
    **{f"{name}-classes": Row(name, "classification") for name in ("screw", "casting", "commutator")},
    **{f"{name}-few": Row(name, "classification", few=True) for name in ("screw", "casting", "commutator")},
    **{f"{name}-outlines": Row(name, "segmentation") for name in ("ball-screw", "fabric", "magnetic-tile")},
    "steel-masks-outlines": Row("steel-masks", "segmentation"),
    "steel-boxes": Row("steel-boxes", "boxes"),
}


def station(*arguments: object) -> dict:
    command = [sys.executable, "-m", "station", *map(str, arguments), "--unlabelled", "good", "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def copy_rows(source: Path, rows: list[dict[str, str]], target: Path) -> Path:
    """A set with only these images, sorted into class folders."""
    lines = [("file", "part", "label")]
    for number, row in enumerate(rows):
        file = Path(row["label"], f"{number}{Path(row['file']).suffix}")
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / row["file"], target / file)
        lines.append((file.as_posix(), row["part"] or str(number), row["label"]))
    with (target / "parts.csv").open("w", newline="") as table:
        csv.writer(table).writerows(lines)
    return target


def measure(row: Row, data: Path, out: Path) -> dict:
    folder = source = data / row.folder
    if row.few:
        with (source / "parts.csv").open(newline="") as table:
            listed = list(csv.DictReader(table))
        good, bad = (
            [r for r in listed if r["fold"] == "1" and (r["label"] == "good") == is_good] for is_good in (1, 0)
        )
        few = [*good[:: len(good) // FEW_GOOD][:FEW_GOOD], *bad[:: len(bad) // FEW_BAD][:FEW_BAD]]
        folder = copy_rows(source, few, out / "few")
    start = time.monotonic()
    taught = station("teach", folder, "--task", row.task, "--out", out)
    minutes, figures = (time.monotonic() - start) / 60, taught["held_out"]
    if row.few:
        others = copy_rows(
            source, [each for each in listed if each["fold"] != "1"][:: 1 + len(listed) // 400], out / "others"
        )
        figures = station("evaluate", others, "--recipe", taught["recipe"])
    return {"method": taught["method"], "minutes": minutes, "figures": figures}


def as_text(result: dict) -> str:
    figures = result["figures"]
    shares = (f"{key} {figures[key]:.3f}" for key in ("auroc", "miou", "map50") if figures[key] is not None)
    errors = ("{} {count} of {of}".format(key, **figures[key]) for key in ("escapes", "false_rejects"))
    return ", ".join([*shares, *errors, f"{result['minutes']:.1f} minutes", result["method"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    arguments = parser.parse_args()
    for name in arguments.rows:
        saved = arguments.out / name / "result.json"
        if not saved.exists():
            saved.write_text(json.dumps(measure(ROWS[name], arguments.data, saved.parent)))
        print(f"{name:26}{as_text(json.loads(saved.read_text()))}", flush=True)


if __name__ == "__main__":
    main()
