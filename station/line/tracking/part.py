"""A part that the line is tracking, and the states that it passes through.

    WaitingForFrames -> WaitingForResult -> WaitingForCommit -> WaitingForLights -> Finished

A reject, a fault or the deadline leads from any state straight to `Finished`. A rejected tray that holds good
parts goes the whole way, as an accept does. Only `PartTracker` changes the state.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from station.domain import CameraFrames, Frame, InspectionResult, Reason, Verdict
from station.recipe import LoadedRecipe
from station.store.records import PartPurpose, PartRecord


@dataclass(frozen=True)
class PartIdentity:
    """The numbers and names that came with a part's trigger. They are copied into its record."""

    run: int = 0
    trigger: int = 0
    part_id: int = 0
    serial: str = ""
    meas_id: str = ""


@dataclass(frozen=True)
class WaitingForFrames:
    """At least one camera has not delivered yet. `captures` holds what the other cameras have delivered."""

    captures: tuple[CameraFrames, ...] = ()

    @property
    def frames(self) -> dict[str, Frame]:
        return {view: frame for capture in self.captures for view, frame in capture.frames.items()}


@dataclass(frozen=True)
class WaitingForResult:
    """The frames are being inspected. Meanwhile, the light controllers in `unchecked_lights` are read back."""

    frames: Mapping[str, Frame]
    unchecked_lights: frozenset[str]


@dataclass(frozen=True)
class WaitingForCommit:
    """The result is known, but it may not be sent until its record is on the disk."""

    frames: Mapping[str, Frame]
    unchecked_lights: frozenset[str]
    result: InspectionResult


@dataclass(frozen=True)
class WaitingForLights:
    """The record is on the disk, but a light controller has not been read back yet."""

    frames: Mapping[str, Frame]
    unchecked_lights: frozenset[str]
    result: InspectionResult


@dataclass(frozen=True)
class Finished:
    """`verdict` and `reason` were sent, and never change again. They can differ from the computed `result`."""

    result: InspectionResult
    verdict: Verdict
    reason: Reason


PartState = WaitingForFrames | WaitingForResult | WaitingForCommit | WaitingForLights | Finished


@dataclass(eq=False)
class Part:
    """One part from its trigger to its verdict. It keeps the recipe that was active at its trigger.

    `number` is the station's own count of parts. It never repeats, so a late event cannot reach another part.
    """

    number: int
    identity: PartIdentity
    loaded_recipe: LoadedRecipe
    triggered_ms: float
    purpose: PartPurpose = "production"
    state: PartState = field(default_factory=WaitingForFrames)
    exposed_ms: float | None = None
    next_trigger_ms: float | None = None
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def is_finished(self) -> bool:
        return isinstance(self.state, Finished)

    @property
    def finished(self) -> Finished:
        assert isinstance(self.state, Finished)
        return self.state

    @property
    def started_ms(self) -> float:
        """When the part's time began to run. A wired trigger fires the camera before the PLC's message arrives."""
        return self.triggered_ms if self.exposed_ms is None else min(self.triggered_ms, self.exposed_ms)

    @property
    def deadline_ms(self) -> float:
        return self.started_ms + self.loaded_recipe.recipe.deadline_ms

    def verdict_for(self, result: InspectionResult) -> tuple[Verdict, Reason]:
        """What to send for this result. A master part and a captured part are always rejected."""
        if self.purpose == "production" or result.reason.is_fault:
            return result.verdict, result.reason
        return Verdict.REJECT, Reason.MASTER if self.purpose == "master" else Reason.CAPTURED

    def record(self, result: InspectionResult, verdict: Verdict, reason: Reason) -> PartRecord:
        """Until the part is finished, its record is provisional: it states what is about to be sent."""
        return PartRecord(
            **vars(self.identity),
            number=self.number,
            triggered_ms=self.started_ms,
            loaded_recipe=self.loaded_recipe,
            result=result,
            sent=verdict,
            sent_reason=reason,
            timings=dict(self.timings),
            purpose=self.purpose,
            provisional=not self.is_finished,
        )
