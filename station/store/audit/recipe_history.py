"""The texts that recipe files had before the editor replaced them."""

from dataclasses import dataclass
from datetime import datetime

from sqlite_utils import Database, Migrations

from station.config.station_file import StationContext
from station.domain.status import Actor
from station.store.audit.audit_database import open_audit_database
from station.system.timestamps import stored_time

TABLES = Migrations("recipe_files")


@dataclass(frozen=True)
class EarlierRecipeFile:
    """`who` replaced it at `time`. `version` is the product's at that time, and empty if the file did not load."""

    id: int
    time: datetime
    who: str
    version: str


def save_earlier_recipe_file(context: StationContext, actor: Actor, recipe: str, version: str, text: bytes) -> None:
    with open_audit_database(context, TABLES, write=True) as connection:
        last = connection.execute("SELECT text FROM recipe_files WHERE recipe = ? ORDER BY id DESC", (recipe,))
        if (row := last.fetchone()) is None or row["text"] != text:
            connection.execute(
                "INSERT INTO recipe_files (recipe, time, who, version, text) VALUES (?, ?, ?, ?, ?)",
                (recipe, stored_time(), actor.name, version, text),
            )


def earlier_recipe_files(context: StationContext, recipe: str) -> list[EarlierRecipeFile]:
    """Newest first."""
    with open_audit_database(context, TABLES) as connection:
        rows = connection.execute(
            "SELECT id, time, who, version FROM recipe_files WHERE recipe = ? ORDER BY id DESC", (recipe,)
        )
        return [EarlierRecipeFile(**{**dict(row), "time": datetime.fromisoformat(row["time"])}) for row in rows]


def earlier_recipe_text(context: StationContext, recipe: str, kept: int) -> bytes | None:
    with open_audit_database(context, TABLES) as connection:
        found = connection.execute("SELECT text FROM recipe_files WHERE recipe = ? AND id = ?", (recipe, str(kept)))
        return next((bytes(row["text"]) for row in found), None)


@TABLES()
def create_recipe_files(db: Database) -> None:
    db.execute("""
        CREATE TABLE recipe_files (
            id INTEGER PRIMARY KEY,
            recipe TEXT NOT NULL,
            time TEXT NOT NULL,
            who TEXT NOT NULL,
            version TEXT NOT NULL,
            text BLOB NOT NULL
        )""")
    db.execute("CREATE INDEX recipe_files_by_recipe ON recipe_files (recipe)")
