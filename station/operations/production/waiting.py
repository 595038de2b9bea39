"""Waits until the running line has finished a capture or a master check."""

import time
from collections.abc import Callable

from station.config import StationContext
from station.domain import CaptureStatus, OperationError, StationState
from station.operations.production import line
from station.store.audit import StoredMasterCheck, stored_master_checks

_POLL_S = 0.2
_TIMEOUT_S = 15


def wait_for_capture(
    context: StationContext, capture: CaptureStatus, on_progress: Callable[[int], None]
) -> CaptureStatus:
    """Return the capture's last status. `on_progress` gets the number of parts that are taken so far."""
    last_answer = time.monotonic()
    while capture.running:
        time.sleep(_POLL_S)
        status = line.read_line_status(context)
        if status and status.capture and status.capture.name == capture.name:
            capture, last_answer = status.capture, time.monotonic()
            on_progress(capture.taken)
        elif status or time.monotonic() - last_answer > _TIMEOUT_S:
            problem = f"the line stopped or restarted after {capture.taken:,} parts. Their frames are stored"
            raise OperationError("no_line", problem)
    return capture


def wait_for_master_check(context: StationContext, after: int, on_load: Callable[[str], None]) -> StoredMasterCheck:
    """Return the first check after number `after`, once it is complete. `on_load` gets each master part to load."""
    announced, last_active = None, time.monotonic()
    # A device's fault hides the line's state for a while, but does not end the check.
    while time.monotonic() - last_active < _TIMEOUT_S:
        checks = [each for each in stored_master_checks(context) if each.id > after and each.outcome != "overdue"]
        # A failed check is stored at once, but goes on to its last master part.
        if checks and (checks[-1].outcome != "failed" or len(checks) > 1):
            return checks[-1]
        status = line.read_line_status(context)
        load, results = (status.masters.load, status.masters.results) if status and status.masters else (None, ())
        if load or (status and status.state == StationState.CHECKING_MASTERS):
            last_active = time.monotonic()
        elif checks and len(checks[-1].results) >= len(results):
            return checks[-1]
        if load and load != announced:
            on_load(announced := load)
        time.sleep(_POLL_S)
    raise OperationError("no_answer", "the line did not finish the master check. Run 'station status' to see why")
