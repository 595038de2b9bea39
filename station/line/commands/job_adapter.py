"""OPC UA's single job, translated into the same events that a PLC's trigger causes."""

from station.domain import Fault, OperationError, Reason
from station.line.commands.jobs import StartJob
from station.line.tracking.controller import LineController
from station.line.tracking.events import PartTriggered, RunEnded, TimePassed
from station.line.tracking.part import PartIdentity
from station.line.workers.event_queue import EventQueue


class JobAdapter:
    """Takes the PLC's place for one part at a time: it makes the checks that a PLC would make, and then triggers.

    A job's part has run 0, which no PLC uses. A PLC that arms the station ends the job, like any part in progress.
    """

    def __init__(self, controller: LineController, events: EventQueue) -> None:
        self._controller, self._events = controller, events

    @property
    def is_running(self) -> bool:
        return not self._controller.handshake.armed_run and not self._controller.tracker.is_empty

    def start(self, job: StartJob) -> int:
        """Returns the part's number."""
        self._events.handle_now(TimePassed())
        self._require_no_plc()
        self._require_free_cameras()
        self._require_ready_for(job)
        self._events.handle_now(PartTriggered(PartIdentity(part_id=job.part_id, serial=job.part, meas_id=job.meas_id)))
        return self._controller.tracker.parts_started

    def end(self, *, abort: bool) -> bool:
        """Returns whether a job was running. A client can never end a PLC's parts."""
        self._require_no_plc()
        was_running = self.is_running
        if abort and was_running:
            self._events.handle_now(RunEnded(Fault(Reason.RUN_ENDED, "the job was aborted")))
        return was_running

    def _require_no_plc(self) -> None:
        if self._controller.handshake.is_plc_active(self._controller.clock()):
            raise OperationError("armed", "a PLC is running the station. To allow jobs, the PLC must write run 0")

    def _require_free_cameras(self) -> None:
        for camera in self._controller.readiness.camera_recipe.recipe.cameras:
            if camera in self._controller.wired_cameras:
                raise OperationError("wired", f"camera {camera} is triggered by wire, so a job cannot trigger it")
        if self.is_running:
            raise OperationError("busy", "the last job is still running")

    def _require_ready_for(self, job: StartJob) -> None:
        readiness = self._controller.readiness
        if fault := readiness.state()[1]:
            raise OperationError("not_ready", f"{fault.detail}. {fault.reason.remedy}")
        if job.master != (readiness.purpose == "master"):
            raise OperationError("not_ready", f"{'no' if job.master else 'a'} master check is running")
        name, version = readiness.loaded_recipe.name, readiness.loaded_recipe.version
        if job.recipe not in (None, name) or job.recipe_version not in (None, version):
            raise OperationError("other_recipe", f"the active recipe is {name}, version {version}")
