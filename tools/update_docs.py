"""Rewrite the docs' tables of registers and codes from the code's own. A test fails while they differ."""

import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from station.devices.plc.registers import register_list
from station.domain.reasons import Reason

DOCS = Path(__file__).parent.parent / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def with_table(page: str, new: str) -> str:
    """The page, with `new` in place of the table that has the same header."""
    header = re.escape(new.partition("\n")[0])
    return re.sub(rf"{header}\n(\|.*\n)*", lambda _: new, (DOCS / page).read_text("utf-8"))


def pages() -> dict[Path, str]:
    registers = [row for row in register_list(0) if not re.match("result[2-8]", row[3])]
    codes = [(int(reason), f"`{reason.slug}`", reason.meaning, reason.remedy) for reason in Reason]
    return {
        DOCS / "plc.md": with_table("plc.md", table(("Address", "Registers", "Writer", "Name", "Meaning"), registers)),
        DOCS / "codes.md": with_table("codes.md", table(("Code", "Name", "Meaning", "Remedy"), codes)),
        DOCS / "registers.csv": subprocess.check_output([sys.executable, "-m", "station", "plc", "map"], text=True),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
