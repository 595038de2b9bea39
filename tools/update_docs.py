"""Generate the manual's lists of commands, keys, registers and codes from the code. A test fails while they differ."""

import re
import subprocess
import sys
from pathlib import Path

from station.cli.main import app
from station.config.station_file import StationConfig
from station.devices.plc.detail_registers import DETAIL_FIELDS
from station.devices.plc.registers import register_list
from station.domain.reasons import Reason
from station.recipe.schema import Recipe
from station.vision.models.manifest import Manifest

sys.path.insert(0, str(Path(__file__).parents[1]))

from tools.reference_pages.commands import command_tables
from tools.reference_pages.keys import key_tables
from tools.reference_pages.markdown import page, table

DOCS = Path(__file__).parents[1] / "docs"
COMMANDS = """
`station COMMAND --help` shows the same texts. [JSON output](json.md) lists the fields and the exit codes.

A path to images can be a file, a pattern, or a folder with its subfolders. If a folder has a `parts.csv`, Station takes
only the files that it lists. An image that cannot be read is rejected with a fault, and the command continues.
"""
CODES = """
The PLC's registers, the page, the log and the records all use these codes. `station plc codes` prints them as CSV. For
problems without a code, see [the symptoms](symptoms.md).
"""
FAULTS = """
The station could not inspect the part, or is not ready. It rejects the part, but counts it as a fault and not as a bad
part. The page and `station status` show more details.
"""


def pages() -> dict[Path, str]:
    """Each generated file with the text that it should have."""
    reference = DOCS / "reference"
    register_csv = subprocess.check_output([sys.executable, "-m", "station", "plc", "map"], text=True)
    return {
        reference / "commands.md": page("Commands and options", COMMANDS, *command_tables(app, "station")),
        reference / "station-file.md": _keys_page("the station file", StationConfig, "controls/station-setup"),
        reference / "recipe-keys.md": _keys_page("a recipe", Recipe, "quality/write-recipe"),
        reference / "manifest-keys.md": _keys_page("a model's manifest", Manifest, "quality/own-model"),
        reference / "plc-interface.md": _with_registers((reference / "plc-interface.md").read_text("utf-8")),
        reference / "registers.csv": register_csv,
        DOCS / "troubleshooting" / "codes.md": _codes_page(),
    }


def _keys_page(file: str, model: type, guide: str) -> str:
    introduction = f"[The guide](../guides/{guide}.md) has examples. An unknown or repeated key is an error."
    return page(f"Keys of {file}", introduction, *key_tables(model))


def _with_registers(text: str) -> str:
    """The page, with its two tables of registers replaced."""
    rows = [row for row in register_list(0) if not re.match("result[2-8]", row[3])]
    details = [(field.offset, field.size, field.name, field.meaning) for field in DETAIL_FIELDS]
    text = _with_table(text, table(("Address", "Registers", "Writer", "Name", "Meaning"), rows))
    return _with_table(text, table(("Offset", "Registers", "Name", "Meaning"), details))


def _with_table(text: str, new: str) -> str:
    header = re.escape(new.partition("\n")[0])
    return re.sub(rf"{header}\n(\|.*\n)*", lambda _: new, text)


def _codes_page() -> str:
    def codes(is_fault: bool) -> str:
        reasons = (reason for reason in Reason if reason.is_fault == is_fault)
        rows = ((int(reason), f"`{reason.slug}`", reason.meaning, reason.remedy) for reason in reasons)
        return table(("Code", "Name", "Meaning", "What to do"), rows)

    sections = ("## Codes under 100: about the part", codes(False), "## Codes from 100: faults", FAULTS, codes(True))
    return page("Reason and fault codes", CODES, *sections)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
