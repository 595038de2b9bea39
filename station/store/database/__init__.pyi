from .connections import open_read_only as open_read_only, open_writable as open_writable
from .damage import (
    FILE_MISSING as FILE_MISSING,
    DamagedFile as DamagedFile,
    database_fault as database_fault,
    is_damage_error as is_damage_error,
    is_lock_error as is_lock_error,
    reporting_database_errors as reporting_database_errors,
)
from .expected_contents import expect_last_record as expect_last_record
from .replacing import move_to_damaged_folder as move_to_damaged_folder
from .write_ahead_log import (
    WAL_LIMIT_BYTES as WAL_LIMIT_BYTES,
    run_checkpoint as run_checkpoint,
    wal_bytes as wal_bytes,
)
