"""The ways in which a stored file gets damaged, and a station that has one file of each kind."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from station.app.checks.data import check_data
from station.datasets.reading.mask_detection import pixel_digest
from station.domain.result import Verdict
from station.operations.parts import marking
from station.operations.production import line
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.audit import known_bad, releases
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.marks import VerdictMark
from station.store.database.expected_contents import expect_last_record
from station.store.images.stored_images import image_usage
from station.store.records.record_store import RecordStore
from tests.kit import eventually
from tests.line.running import BAD, GOOD, OPERATOR, running, write_station
from tests.store.made_records import PITTED, record

PAGE = 4096


def truncate(file, chance):
    with file.open("r+b") as stream:
        stream.truncate(chance.randrange(file.stat().st_size or 1))


def empty(file, chance=None):
    file.write_bytes(b"")


def delete(file, chance=None):
    file.unlink()


def zero_page(file, chance=None, page=None):
    """`page` counts from 1, as SQLite does."""
    size = file.stat().st_size
    start = (page - 1 if page else chance.randrange(size // PAGE or 1)) * PAGE
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(bytes(min(PAGE, size - start)))


def root_page(database, table):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()[0]


def page_with(file, text):
    return file.read_bytes().rindex(text) // PAGE + 1


def used_station(folder):
    """It has run, and has 303 records, a release, a mark, a known bad part, and 200 more audit entries."""
    context = write_station(folder)
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe("plate"))
    releases.add_release(context, OPERATOR, loaded_recipe, [], "", {})
    with running(context) as rig:
        for scene in (GOOD, BAD, BAD):
            rig.part(scene)
        line.reset_line(context, OPERATOR)
        eventually(lambda: image_usage(context).kept == image_usage(context).compressed == 3)
    marking.mark_wrong(context, OPERATOR, 2, VerdictMark(Verdict.ACCEPT))
    known_bad.save_known_bad_image(context, digest := pixel_digest(BAD), BAD)
    part = known_bad.KnownBadPart("pit", None, {"top": digest}, {}, simulated=True, stopped=True)
    known_bad.add_known_bad_parts(context, "plate", [part])
    with open_audit_database(context, write=True) as connection:
        for number in range(200):
            insert_audit_entry(connection, OPERATOR, "login", f"entry-{number}")
    with closing(RecordStore(context.database)) as store:
        store.write([record(n, loaded_recipe=loaded_recipe, serial=f"serial-{n}") for n in range(4, 303)])
        store.write([record(303, replace(PITTED, detail="long " * 3000), loaded_recipe=loaded_recipe)])
        store.end_session()
    expect_last_record(context, 303)
    return context


def data_checks(context):
    """The problems and warnings that `station check` has about the stored files."""
    return [text for check in check_data(context) for text in (*check.problems, *check.warnings)]
