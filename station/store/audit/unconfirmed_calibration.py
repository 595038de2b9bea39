"""The last calibration measurement that gave a warning. It waits in a file until a person confirms it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from station.config.station_file import StationContext
from station.config.yaml_file import Section
from station.domain.errors import OperationError
from station.store.audit.calibrations import CalibrationNote
from station.system.atomic_write import write_atomically
from station.vision.calibration.values import Calibration, CalibrationOptions, CalibrationStep

VALID_FOR = timedelta(hours=1)


class UnconfirmedCalibration(Section):
    """A measurement made with the recipe version `product_version`. `note.confirmed` has its warnings."""

    id: str
    time: AwareDatetime
    who: str
    step: CalibrationStep
    product_version: str
    settings: CalibrationOptions
    calibration: Calibration
    note: CalibrationNote


def load_unconfirmed_calibration(context: StationContext) -> UnconfirmedCalibration | None:
    """The waiting measurement, or None if there is none or it is too old to be trusted."""
    try:
        found = UnconfirmedCalibration.model_validate_json(_file(context).read_bytes())
    except (OSError, ValidationError):
        return None
    return found if abs(datetime.now(UTC) - found.time) <= VALID_FOR else None


def save_unconfirmed_calibration(context: StationContext, measurement: UnconfirmedCalibration | None) -> None:
    try:
        if measurement:
            write_atomically(_file(context), measurement.model_dump_json(exclude_defaults=True).encode())
        else:
            _file(context).unlink(missing_ok=True)
    except OSError as error:
        raise OperationError("calibration_not_saved", f"{_file(context)}: {error.strerror}") from error


def _file(context: StationContext) -> Path:
    return context.database.with_name("unconfirmed-calibration.json")
