"""Reviews for a release that failed. They withdraw the recipe's releases, and later reviews must take them into
account.
"""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from station.config import StationContext
from station.domain import Actor, OperationError
from station.recipe import LoadedRecipe
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.releases import (
    NOT_WITHDRAWN,
    insert_withdrawals,
    newest_release,
    recipe_and_models_hash,
    setup_hash,
)
from station.store.audit.schema import RELEASES_TOPIC
from station.store.recipe_archive import load_archived_recipe
from station.system import stored_time


@dataclass(frozen=True)
class FailedReview:
    """A replay that a recipe failed. `wrong` has the digests of the labelled images that got a wrong verdict.

    `same` is False if the recipe or a model has changed since. `by_known_bad` says that it failed only on known or
    marked bad parts, which every replay includes.
    """

    time: datetime
    detail: str
    aims: Mapping[str, float]
    wrong: frozenset[str]
    same: bool
    by_known_bad: bool


def add_failed_review(
    context: StationContext,
    actor: Actor,
    loaded_recipe: LoadedRecipe,
    evidence: Mapping[str, object],
    detail: str,
    wrong: Sequence[str],
    *,
    by_known_bad: bool,
) -> bool:
    """Audits a failed review. A `detail` says what is wrong with the recipe itself, and blocks later releases.

    With a `detail`, every release of this recipe and these models is withdrawn. Returns whether there was one.
    """
    with open_audit_database(context, RELEASES_TOPIC, write=True) as connection:
        last = newest_release(connection, loaded_recipe.name)
        if detail:
            facts = (detail, json.dumps(evidence["aims"]), json.dumps(wrong), by_known_bad)
            connection.execute(
                "INSERT INTO failed_reviews (time, recipe, judge, after_release, detail, aims, wrong, by_known_bad)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    stored_time(),
                    loaded_recipe.name,
                    recipe_and_models_hash(loaded_recipe),
                    last.id if last else 0,
                    *facts,
                ),
            )
        after = {"version": loaded_recipe.version, **evidence}
        insert_audit_entry(
            connection, actor, "release.failed", loaded_recipe.name, last and {"version": last.version}, after
        )
        valid = connection.execute(f"SELECT * FROM releases WHERE {NOT_WITHDRAWN}").fetchall() if detail else []
        withdrawn = [row for row in valid if _is_release_of(context, row, loaded_recipe)]
        insert_withdrawals(connection, actor, withdrawn, detail, failed=True)
        return bool(withdrawn)


def failed_reviews_of(context: StationContext, loaded_recipe: LoadedRecipe) -> list[FailedReview]:
    """All failures of this recipe and these models, and the last under its name unless a release followed.

    The newest is first. A failure by known bad parts does not hide an earlier one on labelled images.
    """
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        last = newest_release(connection, loaded_recipe.name)
        rows = connection.execute(
            "SELECT *, judge = ?1 AS same FROM failed_reviews WHERE judge = ?1"
            " OR id IN (SELECT max(id) FROM failed_reviews WHERE recipe = ?2 AND after_release = ?3"
            " GROUP BY by_known_bad) ORDER BY id DESC",
            (recipe_and_models_hash(loaded_recipe), loaded_recipe.name, last.id if last else 0),
        )
        return list(map(_failure, rows))


def _is_release_of(context: StationContext, row: sqlite3.Row, loaded_recipe: LoadedRecipe) -> bool:
    """Also true for a release under another name, number, calibration or camera, if the archive shows that."""
    if row["setup"] == setup_hash(context, loaded_recipe):
        return True
    try:
        released = load_archived_recipe(context, row["version"])
    except OperationError:
        return False
    # A new appearance check may fail where the released one does not.
    return recipe_and_models_hash(released) == recipe_and_models_hash(
        loaded_recipe
    ) and released.appearance_versions in (
        [],
        loaded_recipe.appearance_versions,
    )


def _failure(row: sqlite3.Row) -> FailedReview:
    time, wrong = datetime.fromisoformat(row["time"]), frozenset(json.loads(row["wrong"]))
    return FailedReview(
        time, row["detail"], json.loads(row["aims"]), wrong, bool(row["same"]), bool(row["by_known_bad"])
    )
