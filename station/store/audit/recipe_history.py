"""The earlier texts of recipe files, which are saved before the editor replaces them."""

from dataclasses import dataclass
from datetime import datetime

from station.config import StationContext
from station.domain import Actor
from station.store.audit.audit_database import open_audit_database
from station.store.audit.schema import RECIPE_FILES_TOPIC
from station.system import stored_time


@dataclass(frozen=True)
class EarlierRecipeFile:
    """A text that `who` replaced at `time`. `version` is its recipe version, or empty if it did not load."""

    id: int
    time: datetime
    who: str
    version: str


def save_earlier_recipe_file(context: StationContext, actor: Actor, recipe: str, version: str, text: bytes) -> None:
    with open_audit_database(context, RECIPE_FILES_TOPIC, write=True) as connection:
        last = connection.execute("SELECT text FROM recipe_files WHERE recipe = ? ORDER BY id DESC", (recipe,))
        if (row := last.fetchone()) is None or row["text"] != text:
            connection.execute(
                "INSERT INTO recipe_files (recipe, time, who, version, text) VALUES (?, ?, ?, ?, ?)",
                (recipe, stored_time(), actor.name, version, text),
            )


def earlier_recipe_files(context: StationContext, recipe: str) -> list[EarlierRecipeFile]:
    """The earlier texts of this recipe, newest first."""
    with open_audit_database(context, RECIPE_FILES_TOPIC) as connection:
        rows = connection.execute(
            "SELECT id, time, who, version FROM recipe_files WHERE recipe = ? ORDER BY id DESC", (recipe,)
        )
        return [EarlierRecipeFile(**{**dict(row), "time": datetime.fromisoformat(row["time"])}) for row in rows]


def earlier_recipe_text(context: StationContext, recipe: str, kept: int) -> bytes | None:
    with open_audit_database(context, RECIPE_FILES_TOPIC) as connection:
        found = connection.execute("SELECT text FROM recipe_files WHERE recipe = ? AND id = ?", (recipe, str(kept)))
        return next((bytes(row["text"]) for row in found), None)
