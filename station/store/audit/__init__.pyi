from .audit_database import (
    AuditEntry as AuditEntry,
    audit_database_file as audit_database_file,
    audit_entries as audit_entries,
    audit_without_migration as audit_without_migration,
    insert_audit_entry as insert_audit_entry,
    open_audit_database as open_audit_database,
    write_audit_entry as write_audit_entry,
)
from .calibrations import (
    CalibrationNote as CalibrationNote,
    CalibrationVersion as CalibrationVersion,
    UnconfirmedCalibration as UnconfirmedCalibration,
    calibrations_measured_for as calibrations_measured_for,
    load_unconfirmed_calibration as load_unconfirmed_calibration,
    restore_calibration_version as restore_calibration_version,
    save_calibration as save_calibration,
    save_unconfirmed_calibration as save_unconfirmed_calibration,
    station_calibration as station_calibration,
    stored_calibration_names as stored_calibration_names,
    stored_calibration_versions as stored_calibration_versions,
    undo_calibration_save as undo_calibration_save,
)
from .failed_reviews import (
    FailedReview as FailedReview,
    add_failed_review as add_failed_review,
    failed_reviews_of as failed_reviews_of,
)
from .feed_cursors import MQTT_CONSUMER as MQTT_CONSUMER, load_cursor as load_cursor, save_cursor as save_cursor
from .known_bad import (
    KnownBadPart as KnownBadPart,
    add_known_bad_parts as add_known_bad_parts,
    copy_known_bad_parts as copy_known_bad_parts,
    known_bad_image_file as known_bad_image_file,
    known_bad_parts as known_bad_parts,
    remove_known_bad_parts as remove_known_bad_parts,
    save_known_bad_image as save_known_bad_image,
)
from .line_starts import (
    has_line_run as has_line_run,
    save_first_run as save_first_run,
    save_shifts as save_shifts,
    shift_history as shift_history,
)
from .marks import (
    VerdictMark as VerdictMark,
    all_marks as all_marks,
    marked_recipes as marked_recipes,
    marks_of as marks_of,
    set_mark as set_mark,
)
from .master_checks import (
    NewMasterCheck as NewMasterCheck,
    RecordPosition as RecordPosition,
    StoredMasterCheck as StoredMasterCheck,
    add_master_check as add_master_check,
    add_missing_failed_check as add_missing_failed_check,
    last_part_before as last_part_before,
    newest_record_position as newest_record_position,
    stored_master_checks as stored_master_checks,
    update_newest_master_check as update_newest_master_check,
)
from .recipe_history import (
    earlier_recipe_files as earlier_recipe_files,
    earlier_recipe_text as earlier_recipe_text,
    save_earlier_recipe_file as save_earlier_recipe_file,
)
from .releases import (
    Release as Release,
    add_release as add_release,
    add_withdrawal as add_withdrawal,
    confirm_by_masters as confirm_by_masters,
    equipment_hash as equipment_hash,
    is_released as is_released,
    last_release as last_release,
    release_in_use as release_in_use,
    release_of as release_of,
    released_recipes as released_recipes,
    valid_releases as valid_releases,
    withdrawal_of as withdrawal_of,
)
from .schema import USERS_TOPIC as USERS_TOPIC
from .users import Role as Role, User as User
