"""Finding damaged or missing files in the archive: recipe versions, their models, and images of known bad parts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from station.config import StationContext
from station.datasets.reading import pixel_digest
from station.domain import ALL_PIXEL_DATA, Fault, InputError
from station.store import (
    archived_files,
    archived_recipe_file,
    archived_versions,
    load_archived_recipe,
    matches_checksum,
)
from station.store.audit import known_bad_image_file
from station.store.database import FILE_MISSING, DamagedFile
from station.store.repair import read_audit_column, recipe_versions_in_records
from station.system import read_frame

ACTION_LOST = "data.lost"


def damaged_archive_files(context: StationContext) -> list[DamagedFile]:
    """Leaves out the files whose loss a repair has already audited. It changes and migrates nothing."""
    data = context.database.parent
    known_lost = {
        data / name for name in read_audit_column(context, f"SELECT subject FROM audit WHERE action = '{ACTION_LOST}'")
    }
    found = {damage.path: damage for damage in (*_loaded_recipes(context), *_known_bad_images(context))}
    return [damage for path, damage in found.items() if path.exists() or path not in known_lost]


def _loaded_recipes(context: StationContext) -> Iterator[DamagedFile]:
    files: set[Path] = set()
    for version in sorted({*recipe_versions_in_records(context), *archived_versions(context)}):
        entry = archived_recipe_file(context, version)
        try:
            files |= set(archived_files(context, load_archived_recipe(context, version))[1:])
        except InputError:
            yield DamagedFile(entry, "it is not the version that was archived" if entry.exists() else FILE_MISSING)
    for file in sorted(files):
        if not matches_checksum(file):
            yield DamagedFile(file, "it does not match its checksum" if file.exists() else FILE_MISSING)


def _known_bad_images(context: StationContext) -> Iterator[DamagedFile]:
    statement = "SELECT DISTINCT value FROM known_bad_parts, json_each(images)"
    for digest in read_audit_column(context, statement):
        file = known_bad_image_file(context, digest)
        with suppress(Fault):
            if pixel_digest(read_frame(file, ALL_PIXEL_DATA)) == digest:
                continue
        yield DamagedFile(file, "it is not the image that was archived" if file.exists() else FILE_MISSING)
