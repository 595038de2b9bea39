"""The keys of a recipe file. The keys of each locator, step and tool are in its own file under `vision/`."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config import Name, Section, Text
from station.domain import MAX_POSITIONS, Array, InputError
from station.recipe.kinds import AnyStep, AnyTool
from station.recipe.plc_outputs import PlcOutputs
from station.vision import ViewSettings
from station.vision.calibration import ShadingCorrection
from station.vision.checks import ImageCheckLimits
from station.vision.defects import Edge, Rule, RuleSet, Score
from station.vision.findings import Tiles
from station.vision.geometry import Shape
from station.vision.positions import WHOLE_FRAME, FoundPosition, LooseParts, Nests, search_steps, without_other_objects
from station.vision.steps import StepEffect
from station.vision.tools import AnomalyModelTool, AnomalySettings, CodeTool, DefectModelTool

MAX_DEADLINE_MS = 60_000
_TYPICAL_SIDE_PX = 512


def _require_unique(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two {what} are named {repeated[0]!r}. Give each its own name")


class Region(Section):
    """An area of a frame, with the tools that inspect it and the limits for what they find."""

    name: Name
    """The name of the region in records and messages."""
    steps: Annotated[tuple[AnyStep, ...], Field(max_length=50)] = ()
    """The locators and image steps that make the region from the frame. Without any, it is the whole frame."""
    gates: ImageCheckLimits = ImageCheckLimits()
    """The limits of the image checks, which decide whether the picture is fit to inspect."""
    model: Text | None = None
    """The name or the path of the model that finds defects. A region that has `tools` needs no model."""
    anomaly: AnomalySettings | None = None
    """An anomaly model that runs beside `model`."""
    tiles: Tiles = Tiles()
    """How a large region is divided for the model."""
    threshold: Score = 0.5
    """The score from which a defect counts, unless its rule has its own `score`."""
    doubt: Score | None = None
    """A defect that breaks a rule in all but its score sends the part to rework, if its score reaches this value."""
    zones: dict[Name, Shape] = Field(default={}, max_length=50)
    """Named shapes that rules can refer to, in the pixels of the region's last step."""
    measure_at_edges: Annotated[tuple[Edge, ...], Field(max_length=4)] = ()
    """The edges where the part ends or another picture overlaps. A defect there counts at the size that is seen."""
    rules: Annotated[tuple[Rule, ...], Field(max_length=200)] = ()
    """The rules for the defects that `model` finds. A defect that no rule covers rejects the part."""
    tools: Annotated[tuple[AnyTool, ...], Field(max_length=50)] = ()
    """Further tools that inspect the region, such as measurements."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if not self.model and (self.rules or self.anomaly):
            raise ValueError(f"{'rules' if self.rules else 'anomaly'} needs a model, but the region has none")
        if self.doubt is not None and self.doubt >= self.threshold:
            raise ValueError(f"doubt ({self.doubt}) must lie under the threshold ({self.threshold})")
        _require_unique("tools", (tool.name for tool in self.tools))
        _require_unique("measurements", (each.name for tool in self.tools for each in tool.planned_measurements))
        for n, step in enumerate(self.steps):
            filters = [earlier.step for earlier in self.steps[:n] if earlier.effect is StepEffect.FILTER]
            if filters and step.effect.cuts_out:
                why = "so that the image checks see the region as the camera took it"
                raise ValueError(f"step {step.step} must come before {filters[0]}, {why}")
        return self

    @property
    def rule_set(self) -> RuleSet:
        return RuleSet(self.rules, self.threshold, self.doubt, self.measure_at_edges)

    @property
    def lowest_score(self) -> float:
        """A defect with a lower score than this cannot change the verdict."""
        return self.rule_set.lowest_score

    @property
    def model_tools(self) -> tuple[DefectModelTool, ...]:
        """The tools behind the keys `model` and `anomaly`, as far as the region has them."""
        if not self.model:
            return ()
        main = DefectModelTool(self.model, self.tiles, self.rule_set)
        return (main, AnomalyModelTool.beside(main, self.anomaly)) if self.anomaly else (main,)

    @property
    def models(self) -> tuple[str, ...]:
        """The names of all models that the region uses. It may use none."""
        return tuple(tool.model for tool in self.model_tools)

    @property
    def required_model(self) -> str:
        """The name of the region's model, for work that cannot be done without one."""
        if not self.model:
            raise InputError(
                f"region {self.name} has only tools, but this command needs a region with a model. "
                "To try the tools on images, use station inspect."
            )
        return self.model

    @property
    def needs_scale(self) -> bool:
        """Whether a rule or a tool has a limit in millimetres."""
        in_rules = any(rule.area_mm2 or rule.length_mm for rule in self.rules)
        return in_rules or any(tool.needs_scale for tool in self.tools)

    @property
    def follows_part(self) -> bool:
        return any(step.effect is StepEffect.LOCATE for step in self.steps)

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        """The width and height of the region image, if they are the same for every part."""
        width, height = next((size for step in reversed(self.steps) if (size := step.output_size)), (None, None))
        return (width, height) if width and height else None

    @property
    def typical_size(self) -> tuple[int, int]:
        """The width and height of the region image, with a guess for a side that the recipe does not fix."""
        sizes = (size for step in reversed(self.steps) if (size := step.output_size) and any(size))
        width, height = next(sizes, (None, None))
        return width or _TYPICAL_SIDE_PX, height or _TYPICAL_SIDE_PX


class View(ViewSettings):
    """One picture of the part: how it is taken, and which regions of it are inspected."""

    nests: Nests | None = None
    """The nests of a tray. The part in each nest gets its own verdict."""
    loose_parts: LooseParts | None = None
    """Several parts lie anywhere in the frame, and each gets its own verdict."""
    regions: Annotated[tuple[Region, ...], Field(min_length=1, max_length=32)]
    """The areas that are inspected. A part is accepted only if all of them are."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _require_unique("regions", (region.name for region in self.regions))
        return self

    @model_validator(mode="after")
    def _check_loose_parts(self) -> Self:
        if not self.loose_parts:
            return self
        if self.nests:
            raise ValueError("give nests or loose_parts, but not both")
        for region in self.regions:
            if not (steps := search_steps(region.steps)):
                raise ValueError(f"with loose_parts, region {region.name} needs the step pattern or the step part")
            if steps != search_steps(self.regions[0].steps):
                raise ValueError(
                    f"with loose_parts, region {region.name} must have the same steps as region "
                    f"{self.regions[0].name}, up to and with the locator. Then both find the same parts"
                )
        return self

    def find_positions(self, frame: Array, shading: ShadingCorrection | None = None) -> list[FoundPosition]:
        """The positions in a frame of this view, in the order of their numbers. An unfit frame raises a fault."""
        if self.loose_parts:
            return self.loose_parts.find(frame, search_steps(self.regions[0].steps), shading)
        return self.nests.find(frame) if self.nests else [WHOLE_FRAME]

    def regions_in(
        self,
        frame: Array,
        region: Region,
        shading: ShadingCorrection | None = None,
        names: Collection[str] | None = None,
    ) -> dict[FoundPosition, Region]:
        """The region once for each part that can be inspected in this frame, with steps that start on the frame.

        With `names`, only the parts in those positions count.
        """
        return {
            position: region.model_copy(update={"steps": tuple(position.steps_for(region.steps))})
            for position in self.find_positions(frame, shading)
            if position.result is None and (names is None or position.name in names)
        }

    def with_only_position(self, frame: Array, name: str, shading: ShadingCorrection | None = None) -> Array:
        """The frame as if only this position held a part. It raises a fault if the parts cannot be separated."""
        if self.nests:
            return self.nests.with_only(frame, name)
        return without_other_objects(frame, self.find_positions(frame, shading), name)


class RejectRate(Section):
    """The largest share of rejects among the latest parts."""

    percent: Annotated[float, Field(gt=0, lt=100)]
    """The line stops if more than this percentage of the parts is rejected."""
    parts: Annotated[int, Field(ge=2, le=100_000)]
    """How many of the latest parts are counted."""


class StopLimits(Section):
    """The limits at which the line stops for a person, and how often one part may go to rework."""

    rejects_in_a_row: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The line stops after this many rejects in a row."""
    reject_rate: RejectRate | None = None
    """The line stops if too many of the latest parts are rejected."""
    max_reworks: Annotated[int, Field(ge=1, le=100)] | None = None
    """A part that has gone to rework this often is rejected instead. Its serial from a code or its part ID names it."""


class MasterPart(Section):
    """A known part that is fed through the station to prove that the inspection works."""

    name: Name
    """The name that is written on the master part."""
    verdict: Literal["accept", "reject", "rework"]
    """The verdict that the part must get."""
    kind: Name | None = Field(default=None, alias="class")
    """A class of defect that must be found on the part."""


class MasterCheckSettings(Section):
    """The master parts of a recipe. With these, the line is ready only after each has got its verdict."""

    interval_minutes: Annotated[float, Field(ge=0.1, le=44_640)] = 480
    """After how many minutes the next master check is due."""
    parts: Annotated[tuple[MasterPart, ...], Field(max_length=20)]
    """The master parts, in the order in which they are fed. At least one must be good, and one must be bad."""

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        _require_unique("masters", (part.name for part in self.parts))
        if {part.verdict == "accept" for part in self.parts} != {True, False}:
            raise ValueError("a check needs a good master and a bad one")
        return self


class Recipe(Section):
    """All settings for inspecting one product."""

    format: Literal[1] = 1
    """The version of the file format."""
    number: Annotated[int, Field(ge=1, le=65535)]
    """The number by which the PLC selects the recipe."""
    description: Annotated[str, Field(max_length=1000)] = ""
    """A text for people."""
    deadline_ms: Annotated[int, Field(ge=1, le=MAX_DEADLINE_MS)] = 500
    """The longest time from the trigger to the verdict. A later verdict is a reject."""
    span_ms: Annotated[int, Field(ge=1, le=MAX_DEADLINE_MS)] = 100
    """The longest time from the trigger to the last picture. A later picture could show the next part."""
    interval_ms: Annotated[int, Field(ge=1, le=3_600_000)] | None = None
    """The shortest time between two parts. It is needed for a wired trigger or a pulsed light."""
    stops: StopLimits = StopLimits()
    """When the line stops for a person."""
    masters: MasterCheckSettings | None = None
    """The master parts that must be checked before the line is ready."""
    plc: PlcOutputs | None = None
    """The class numbers, the measurements and the code that the PLC gets with each verdict."""
    views: Annotated[tuple[View, ...], Field(min_length=1, max_length=32)]
    """The pictures of each part. The views of one camera are taken in this order."""

    @model_validator(mode="after")
    def _check_views(self) -> Self:
        _require_unique("views", (view.name for view in self.views))
        for camera in self.cameras:
            if len({view.pixel_format for view in self.views_of(camera)}) > 1:
                raise ValueError(f"the views of camera {camera!r} must share one pixel_format")
            if len({view.colour for view in self.views_of(camera)}) > 1:
                raise ValueError(f"the views of camera {camera!r} must all have colour: true, or none of them")
        readers = [tool for _, region in self.regions for tool in region.tools if isinstance(tool, CodeTool)]
        if len(serials := [tool.name for tool in readers if tool.is_serial]) > 1:
            raise ValueError(f"{' and '.join(serials)} have is_serial: true, but a part has only one serial")
        if self.has_loose_parts and len(self.views) > 1:
            raise ValueError("a recipe with loose_parts can have only one view, because the parts may move between two")
        if self.nest_names and (without := [view.name for view in self.views if not view.nests]):
            raise ValueError(f"view {without[0]} has no nests, but another view has. Say which nests each view shows")
        if len(self.nest_names) > MAX_POSITIONS:
            raise ValueError(f"the views name {len(self.nest_names)} nests, but the limit is {MAX_POSITIONS}")
        return self

    @property
    def nest_names(self) -> tuple[str, ...]:
        """The names of the tray's nests, in the order of their position numbers. A recipe without a tray has none."""
        return tuple(dict.fromkeys(nest.name for view in self.views if view.nests for nest in view.nests.places))

    @property
    def has_plc_details(self) -> bool:
        """Whether the PLC gets detail blocks with each verdict."""
        return self.plc is not None or self.max_positions > 0

    @property
    def has_loose_parts(self) -> bool:
        return any(view.loose_parts for view in self.views)

    @property
    def max_positions(self) -> int:
        """The largest number of positions in one result. It is 0 for a recipe that inspects one part at a time."""
        return loose.max_parts if (loose := self.views[0].loose_parts) else len(self.nest_names)

    @property
    def regions(self) -> list[tuple[View, Region]]:
        """Every region with its view, in the order in which they are inspected."""
        return [(view, region) for view in self.views for region in view.regions]

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(view.camera for view in self.views))

    def views_of(self, camera: str) -> tuple[View, ...]:
        return tuple(view for view in self.views if view.camera == camera)
