"""The last calibration measurement that was refused with a warning. It waits here for a person to confirm it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from station.core.calibration import Calibration, Settings, Step
from station.core.config import Site
from station.core.errors import Refusal
from station.core.yamlfile import Section
from station.store.calibrations import Note
from station.store.files import write_whole

KEPT_FOR = timedelta(hours=1)


class Unconfirmed(Section):
    """It was measured under the product's version `product_version`. The warnings are in `note.confirmed`."""

    id: str
    time: AwareDatetime
    who: str
    step: Step
    product_version: str
    settings: Settings
    calibration: Calibration
    note: Note


def unconfirmed(site: Site) -> Unconfirmed | None:
    """None if there is none, or if it is too old to say anything about the camera."""
    try:
        found = Unconfirmed.model_validate_json(_file(site).read_bytes())
    except (OSError, ValidationError):
        return None
    return found if abs(datetime.now(UTC) - found.time) <= KEPT_FOR else None


def set_unconfirmed(site: Site, measurement: Unconfirmed | None) -> None:
    try:
        if measurement:
            write_whole(_file(site), measurement.model_dump_json(exclude_defaults=True).encode())
        else:
            _file(site).unlink(missing_ok=True)
    except OSError as error:
        raise Refusal("calibration_not_saved", f"{_file(site)}: {error.strerror}") from error


def _file(site: Site) -> Path:
    return site.database.with_name("unconfirmed-calibration.json")
