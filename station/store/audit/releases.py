"""Releases, which say which exact recipe versions may run on this station's cameras, and within which drift limits."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from station.config import StationContext, fingerprint
from station.domain import STATION_ACTOR, Actor
from station.recipe import DriftLimit, LoadedRecipe
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.schema import RELEASES_TOPIC
from station.system import stored_time

NOT_WITHDRAWN = "id NOT IN (SELECT release FROM withdrawals)"
_CAMERA_KEYS = {"transport", "serial", "width", "height", "offset_x", "offset_y", "encoder"}


@dataclass(frozen=True)
class Release:
    """The release of the recipe `version` that was replayed. It has a `reason` if the evidence was insufficient.

    A `suspended` release does not count yet: the camera was calibrated again, and a master check must pass first.
    """

    id: int
    time: datetime
    who: str
    recipe: str
    version: str
    reason: str
    limits: tuple[DriftLimit, ...]
    suspended: bool = False


@dataclass(frozen=True)
class Withdrawal:
    """The end of a release. If it `failed` a replay, the `reason` is the replay's finding, and else an engineer's."""

    time: datetime
    who: str
    reason: str
    failed: bool


def release_of(context: StationContext, loaded_recipe: LoadedRecipe) -> Release | None:
    """The newest release that is valid for this recipe version on these cameras, or else a suspended one."""
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        return _find(connection, context, loaded_recipe)


def is_released(context: StationContext, loaded_recipe: LoadedRecipe) -> bool:
    release = release_of(context, loaded_recipe)
    return release is not None and not release.suspended


def last_release(context: StationContext, recipe: str) -> Release | None:
    """The last release of any version of the recipe with this name, on any cameras."""
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        return newest_release(connection, recipe)


def released_recipes(context: StationContext) -> list[str]:
    """The names under which a recipe was ever released."""
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        return [name for (name,) in connection.execute("SELECT DISTINCT recipe FROM releases")]


def valid_releases(context: StationContext, recipe: str) -> list[Release]:
    """The newest release of each version that has not been withdrawn, newest first."""
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        newest = f"SELECT max(id) FROM releases WHERE recipe = ? AND {NOT_WITHDRAWN} GROUP BY setup"
        rows = connection.execute(f"SELECT * FROM releases WHERE id IN ({newest}) ORDER BY id DESC", (recipe,))
        return list(map(_release, rows))


def release_in_use(context: StationContext, loaded_recipe: LoadedRecipe, running: str | None) -> Release | None:
    """The release that this recipe version would replace, even a withdrawn one. Its `version` is the one in use.

    That is the `running` version, if it was ever released. Otherwise it is the released version that the audit trail
    names last: as released, as loaded by the line, or as restored in the editor. Saving the new version itself in the
    editor does not put it in use.
    """
    named = """
        SELECT json_extract(after, '$.version') FROM audit WHERE subject = ?1 AND (
            action IN ('release', 'release.thin', 'recipe.start', 'recipe.switch', 'recipe.reload')
            OR action LIKE 'recipe.%' AND json_extract(after, '$.version') != ?2
        ) ORDER BY id DESC"""
    released = """
        SELECT r.id, time, who, recipe, v.version, reason, limits
        FROM released_versions v JOIN releases r ON r.id = v.release WHERE v.version = ? ORDER BY r.id DESC"""
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        for (version,) in chain([(running,)], connection.execute(named, (loaded_recipe.name, loaded_recipe.version))):
            if row := connection.execute(released, (version,)).fetchone():
                return _release(row)
    return None


def withdrawal_of(context: StationContext, loaded_recipe: LoadedRecipe) -> Withdrawal | None:
    """The last withdrawal for this recipe version on these cameras. It may have been released again since."""
    statement = "SELECT w.* FROM withdrawals w JOIN releases ON id = release WHERE setup = ? ORDER BY id DESC"
    with open_audit_database(context, RELEASES_TOPIC) as connection:
        row = connection.execute(statement, (setup_hash(context, loaded_recipe),)).fetchone()
    return row and Withdrawal(datetime.fromisoformat(row["time"]), row["who"], row["reason"], bool(row["failed"]))


def add_withdrawal(context: StationContext, actor: Actor, release: Release, reason: str) -> None:
    """Withdraws a release, and also the earlier releases of that version, which would otherwise be valid again."""
    statement = f"SELECT * FROM releases WHERE setup = (SELECT setup FROM releases WHERE id = ?) AND {NOT_WITHDRAWN}"
    with open_audit_database(context, RELEASES_TOPIC, write=True) as connection:
        insert_withdrawals(
            connection, actor, connection.execute(statement, (release.id,)).fetchall(), reason, failed=False
        )


def confirm_by_masters(
    context: StationContext, loaded_recipe: LoadedRecipe, actor: Actor = STATION_ACTOR
) -> Release | None:
    """Ends any suspension, after a master check has passed with this recipe version. Returns `release_of`."""
    with open_audit_database(context, RELEASES_TOPIC, write=True) as connection:
        release = _find(connection, context, loaded_recipe)
        if not release or not release.suspended:
            return release
        connection.execute("INSERT INTO released_versions VALUES (?, ?)", (release.id, loaded_recipe.version))
        after = {"version": loaded_recipe.version, "calibrations": loaded_recipe.calibration_versions}
        insert_audit_entry(
            connection, actor, "release.confirm", loaded_recipe.name, {"version": release.version}, after
        )
        return _find(connection, context, loaded_recipe)


def add_release(
    context: StationContext,
    actor: Actor,
    loaded_recipe: LoadedRecipe,
    limits: Sequence[DriftLimit],
    reason: str,
    evidence: Mapping[str, object],
) -> Release:
    """Stores a release together with its audit entry. A `reason` says that the evidence is insufficient."""
    plain_limits = [limit.model_dump() for limit in limits]
    with open_audit_database(context, RELEASES_TOPIC, write=True) as connection:
        last = newest_release(connection, loaded_recipe.name)
        values = (
            stored_time(),
            actor.name,
            loaded_recipe.name,
            loaded_recipe.version,
            setup_hash(context, loaded_recipe),
            reason,
        )
        row = connection.execute(
            "INSERT INTO releases (time, who, recipe, version, setup, reason, limits) VALUES (?, ?, ?, ?, ?, ?, ?)"
            " RETURNING *",
            (*values, json.dumps(plain_limits)),
        ).fetchone()
        connection.execute("INSERT INTO released_versions VALUES (?, ?)", (row["id"], loaded_recipe.version))
        after = {"version": loaded_recipe.version, "thin_evidence": bool(reason), "reason": reason, **evidence}
        action = "release.thin" if reason else "release"
        insert_audit_entry(connection, actor, action, loaded_recipe.name, last and {"version": last.version}, after)
        return _release(row)


def insert_withdrawals(
    connection: sqlite3.Connection, actor: Actor, releases: Sequence[sqlite3.Row], reason: str, *, failed: bool
) -> None:
    rows = [(row["id"], stored_time(), actor.name, reason, failed) for row in releases]
    connection.executemany("INSERT INTO withdrawals VALUES (?, ?, ?, ?, ?)", rows)
    for recipe, version in dict.fromkeys((row["recipe"], row["version"]) for row in releases):
        after = {"released": False, "failed_replay": failed, "reason": reason}
        insert_audit_entry(connection, actor, "release.withdraw", recipe, {"version": version, "released": True}, after)


def _find(connection: sqlite3.Connection, context: StationContext, loaded_recipe: LoadedRecipe) -> Release | None:
    """A release without appearance checks, as older software made them, is not valid for real cameras."""
    cameras = (context.config.cameras.get(name) for name in loaded_recipe.recipe.cameras)
    if loaded_recipe.regions_without_appearance and any(camera and not camera.simulated for camera in cameras):
        return None
    row = connection.execute(
        "SELECT *, NOT EXISTS (SELECT 1 FROM released_versions v WHERE v.release = r.id AND v.version = ?) AS suspended"
        f" FROM releases r WHERE setup = ? AND {NOT_WITHDRAWN} ORDER BY suspended, id DESC LIMIT 1",
        (loaded_recipe.version, setup_hash(context, loaded_recipe)),
    ).fetchone()
    return _release(row, suspended=bool(row["suspended"])) if row else None


def newest_release(connection: sqlite3.Connection, recipe: str) -> Release | None:
    row = connection.execute("SELECT * FROM releases WHERE recipe = ? ORDER BY id DESC LIMIT 1", (recipe,)).fetchone()
    return _release(row) if row else None


def _release(row: sqlite3.Row, *, suspended: bool = False) -> Release:
    limits = tuple(map(DriftLimit.model_validate, json.loads(row["limits"])))
    time = datetime.fromisoformat(row["time"])
    return Release(row["id"], time, row["who"], row["recipe"], row["version"], row["reason"], limits, suspended)


def equipment_hash(context: StationContext, loaded_recipe: LoadedRecipe) -> str:
    """A hash of the cameras that the recipe uses, as the station file sets them up.

    With an int8 or float16 model it includes the inference device, because each device rounds in its own way.
    """
    cameras = (context.config.cameras.get(name) for name in loaded_recipe.recipe.cameras)
    settings = (c.model_dump_json(include=_CAMERA_KEYS, exclude_defaults=True) if c else "" for c in cameras)
    rounded = any(files.manifest.precision != "float32" for files in loaded_recipe.models.values())
    return fingerprint(*settings, *([context.config.inference.device] if rounded else []))


def setup_hash(context: StationContext, loaded_recipe: LoadedRecipe) -> str:
    """A hash of everything that a release is bound to, except the calibrations."""
    manifests = (files.manifest.version for files in loaded_recipe.models.values())
    return fingerprint(
        loaded_recipe.recipe.version,
        *manifests,
        *loaded_recipe.appearance_versions,
        *loaded_recipe.step_file_versions,
        equipment_hash(context, loaded_recipe),
    )


def recipe_and_models_hash(loaded_recipe: LoadedRecipe) -> str:
    """A hash of the recipe and its models, without the recipe's name, number, calibration and camera."""
    manifests = (files.manifest.version for files in loaded_recipe.models.values())
    keys = loaded_recipe.recipe.model_dump_json(exclude={"number"}, exclude_defaults=True)
    return fingerprint(keys, *manifests, *loaded_recipe.step_file_versions)
