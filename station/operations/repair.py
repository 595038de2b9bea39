"""Checking every file in the data folder that cannot be made again, and repairing what is damaged."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from station.core.config import Site
from station.core.control import Actor
from station.core.errors import InputError
from station.core.progress import Watcher
from station.core.reasons import Reason
from station.line.recipes import read_product, recipe_files
from station.operations import line
from station.operations.archive_check import LOST, damaged_archive_files
from station.store import archive
from station.store.damage import DamagedFile, is_lock
from station.store.image_index import check_index, rebuild_index_if_damaged
from station.store.integrity import check_ledger, check_records
from station.store.ledger import audit, ledger_file
from station.store.presence import is_present, present
from station.store.repair import REPAIRED, Repair, repair_ledger, repair_records
from station.store.replacing import set_aside


def repair(site: Site, actor: Actor, watcher: Watcher) -> list[Repair]:
    """Refused while a station runs. A sound file is not touched, and a damaged one is kept under `data/damaged`."""
    # The lock file alone would not do, because it may be among the files that were deleted.
    if line.status(site):
        raise InputError(f"{site.database.parent}: a station runs on this already; stop that first")
    with present(site):
        try:
            return list(_repairs(site, actor, watcher))
        except sqlite3.Error as error:
            reason = Reason.STORE_LOCKED if is_lock(error) else Reason.STORE_FAILED
            raise InputError(f"{site.database.parent}: the repair stopped: {error}. {reason.remedy}") from error


def _repairs(site: Site, actor: Actor, watcher: Watcher) -> Iterator[Repair]:
    # The ledger comes first, because it notes the other repairs. But only the old one knows that the line has run.
    records_damage = _damage(check_records, site)
    if damage := _damage(check_ledger, site):
        yield repair_ledger(site, actor, damage, watcher)
    if damage := records_damage or _damage(check_records, site):
        yield _audited(site, actor, REPAIRED, repair_records(site, damage, watcher))
    yield from _repair_archive(site, actor)
    if rebuilt := rebuild_index_if_damaged(site):
        yield _audited(site, actor, REPAIRED, rebuilt)


def mend_index(site: Site) -> Repair | None:
    """The index of the images holds nothing that needs a person's decision, so any command may rebuild it.

    Beside a running station, it raises DamagedFile instead.
    """
    if damage := _damage(check_index, site):
        if is_present(site):
            raise damage
        with present(site):
            return rebuild_index_if_damaged(site)
    return None


def _damage(check: Callable[[Site], object], site: Site) -> DamagedFile | None:
    try:
        check(site)
    except DamagedFile as damage:
        return damage
    return None


def _repair_archive(site: Site, actor: Actor) -> Iterator[Repair]:
    """A version that the station's own files still hold is archived again. Any other file is noted as lost."""
    done: set[Path] = set()
    # A product's entry names its models, so those can be checked only once the entry is whole.
    while found := [damage for damage in damaged_archive_files(site) if damage.path not in done]:
        kept = {damage.path: set_aside(site.database.parent, damage.path) for damage in found}
        for file in recipe_files(site):
            with suppress(InputError):
                product = read_product(site, file)
                if kept.keys() & set(archive.files_of(site, product)):
                    archive.keep(site, product)
        for damage in found:
            action, result = REPAIRED, "it was archived again from the station's files"
            if not damage.path.is_file():
                action, result = LOST, "it is lost. If a backup has it, copy it back to this place"
            yield _audited(site, actor, action, Repair(damage.path, damage.why, result, kept[damage.path]))
            done.add(damage.path)


def _audited(site: Site, actor: Actor, action: str, repair: Repair) -> Repair:
    subject = repair.file.relative_to(ledger_file(site).parent).as_posix()
    audit(site, actor, action, subject, {"damage": repair.damage}, {"result": repair.result})
    return repair
