"""Checks whether this version of Station can take over a station's folder. It changes nothing there.

The installer of every version runs `python -m station.app.fitness FOLDER`, so the module's name and its answer must not
change. The answer is a JSON object. `migrates` lists the databases that an older version could not read afterwards.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from station.config import StationContext
from station.domain import InputError
from station.recipe import RecipeLibrary, load_recipe
from station.store import has_outdated_tables
from station.store.database import open_read_only


def check_folder(folder: Path) -> dict[str, list[str]]:
    try:
        context = StationContext.load(folder)
        data = context.database.parent
        databases = [*data.glob("*.sqlite"), *data.glob("evidence/*.sqlite")]
        # SQLite would delete the log of an emptied file, which a repair can still use.
        migrates = sorted(str(path) for path in databases if path.stat().st_size and _would_migrate(path))
        load_recipe(RecipeLibrary.of(context).recipe(context.config.recipe), context.folder, uncalibrated=True)
    except (InputError, OSError) as error:
        return {"problems": str(error).splitlines(), "migrates": []}
    return {"problems": [], "migrates": migrates}


def _would_migrate(path: Path) -> bool:
    """An older version ignores a new set of tables, so only the sets that the file already has count."""
    try:
        with closing(open_read_only(path)) as connection:
            return has_outdated_tables(connection, path)
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from error


if __name__ == "__main__":
    print(json.dumps(check_folder(Path(sys.argv[1]))))
