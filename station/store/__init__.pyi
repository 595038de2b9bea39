from .free_space import (
    DISK_RESERVE_BYTES as DISK_RESERVE_BYTES,
    MB as MB,
    free_bytes as free_bytes,
    is_disk_full as is_disk_full,
    missing_free_bytes as missing_free_bytes,
)
from .recipe_archive import (
    archive_recipe as archive_recipe,
    archive_recipe_if_missing as archive_recipe_if_missing,
    archived_files as archived_files,
    archived_recipe_file as archived_recipe_file,
    archived_versions as archived_versions,
    load_and_verify_archived_recipe as load_and_verify_archived_recipe,
    load_archived_recipe as load_archived_recipe,
    matches_checksum as matches_checksum,
    section_values as section_values,
)
from .schemas import has_outdated_tables as has_outdated_tables
from .station_lock import (
    StationRunningError as StationRunningError,
    hold_station_lock as hold_station_lock,
    is_station_running as is_station_running,
)
