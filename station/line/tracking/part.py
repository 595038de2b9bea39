"""A part between its trigger and its verdict."""

from dataclasses import dataclass, field

from station.domain.frame import CameraFrames, Frame
from station.domain.plc_interface import PlcBlock
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.recipe.loading import LoadedRecipe
from station.store.records.entries import PartPurpose, PartRecord


@dataclass
class Part:
    """It keeps the product that was active at its trigger, whatever happens to the line's."""

    number: int
    announced: PlcBlock
    loaded_recipe: LoadedRecipe
    triggered_ms: float
    purpose: PartPurpose = "production"
    meas_id: str = ""
    captures: dict[str, CameraFrames] = field(default_factory=dict)
    exposed_ms: float | None = None
    followed_ms: float | None = None
    lights_unconfirmed: set[str] = field(default_factory=set)
    is_recorded: bool = False
    judged: InspectionResult | None = None
    offered: tuple[Verdict, Reason] | None = None
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def is_job(self) -> bool:
        """No PLC announced it: a PLC's run is never 0."""
        return self.announced.run == 0

    @property
    def started_ms(self) -> float:
        """A wired trigger fires the camera before the PLC's message arrives."""
        return self.triggered_ms if self.exposed_ms is None else min(self.triggered_ms, self.exposed_ms)

    @property
    def deadline_ms(self) -> float:
        return self.started_ms + self.loaded_recipe.recipe.deadline_ms

    @property
    def is_exposed(self) -> bool:
        return self.offered is not None or len(self.captures) == len(self.loaded_recipe.recipe.cameras)

    @property
    def earned(self) -> tuple[Verdict, Reason]:
        """What the PLC gets if nothing else goes wrong. Only production is ever freed or reworked."""
        assert self.judged is not None
        if self.purpose == "production" or self.judged.reason.is_fault:
            return self.judged.verdict, self.judged.reason
        return Verdict.REJECT, Reason.MASTER if self.purpose == "master" else Reason.CAPTURED

    @property
    def frames(self) -> dict[str, Frame]:
        return {view: frame for shot in self.captures.values() for view, frame in shot.frames.items()}

    def record(self) -> PartRecord:
        """Before anything is offered, the record states what is about to be."""
        assert self.judged is not None
        offered, reason = self.offered or self.earned
        block = self.announced
        return PartRecord(
            number=self.number,
            run=block.run,
            trigger=block.trigger,
            part_id=block.part_id,
            serial=block.serial,
            meas_id=self.meas_id,
            triggered_ms=self.started_ms,
            loaded_recipe=self.loaded_recipe,
            result=self.judged,
            sent=offered,
            sent_reason=reason,
            timings=dict(self.timings),
            purpose=self.purpose,
            provisional=self.offered is None,
        )
