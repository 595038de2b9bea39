from .archive_check import damaged_archive_files as damaged_archive_files
from .backup import create_backup as create_backup
from .calibration import (
    CONFIRMABLE_CALIBRATION_CODES as CONFIRMABLE_CALIBRATION_CODES,
    awaiting_confirmation as awaiting_confirmation,
    calibration_history as calibration_history,
    dot_sheet_for as dot_sheet_for,
    last_calibration_result as last_calibration_result,
    live_picture as live_picture,
    roll_back_calibration as roll_back_calibration,
    run_calibration_step as run_calibration_step,
    view_calibration as view_calibration,
)
from .repair import rebuild_index_if_stopped as rebuild_index_if_stopped, repair_station as repair_station
