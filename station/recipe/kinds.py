"""The tables of the locators, steps and tools that a recipe may use. A new kind needs one line here, and its import."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, get_args

from pydantic import Field

from station.vision.locators import GrooveLocator, Locator, OutlineLocator, PatternLocator
from station.vision.steps import ClaheStep, FrameSizeStep, IgnoreStep, RectangleStep, ResizeStep, Step
from station.vision.tools import (
    AngleTool,
    BrightnessTool,
    CircleTool,
    CodeTool,
    ColourTool,
    CountTool,
    DistanceTool,
    OutlineTool,
    RecipeTool,
)

LOCATORS: list[type[Locator]] = [
    OutlineLocator,
    GrooveLocator,
    PatternLocator,
]

STEPS: list[type[Step]] = [
    FrameSizeStep,
    RectangleStep,
    ClaheStep,
    ResizeStep,
    IgnoreStep,
]

TOOLS: list[type[RecipeTool]] = [
    DistanceTool,
    CircleTool,
    AngleTool,
    OutlineTool,
    CountTool,
    BrightnessTool,
    ColourTool,
    CodeTool,
]

STEP_KINDS: dict[str, type[Step]] = {
    get_args(kind.model_fields["step"].annotation)[0]: kind for kind in (*LOCATORS, *STEPS)
}
"""Each kind of entry in a region's `steps`, by its name in the recipe. Locators are such entries too."""

# pydantic needs the union of all kinds to read a recipe. All other code needs only the interface.
if TYPE_CHECKING:
    AnyStep = Step
    AnyTool = RecipeTool
else:
    AnyStep = Annotated[reduce(or_, STEP_KINDS.values()), Field(discriminator="step")]
    AnyTool = Annotated[reduce(or_, TOOLS), Field(discriminator="tool")]
