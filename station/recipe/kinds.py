"""The tables of the locators, steps and tools that a recipe may use. A new kind needs one line here, and its import."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, get_args

from pydantic import Field

from station.vision.locators.groove import GrooveLocator
from station.vision.locators.locator import Locator
from station.vision.locators.outline import OutlineLocator
from station.vision.steps.clahe import ClaheStep
from station.vision.steps.frame_size import FrameSizeStep
from station.vision.steps.ignore import IgnoreStep
from station.vision.steps.rectangle import RectangleStep
from station.vision.steps.resize import ResizeStep
from station.vision.steps.step import Step
from station.vision.tools.brightness import BrightnessTool
from station.vision.tools.tool import RecipeTool

LOCATORS: list[type[Locator]] = [
    OutlineLocator,
    GrooveLocator,
]

STEPS: list[type[Step]] = [
    FrameSizeStep,
    RectangleStep,
    ClaheStep,
    ResizeStep,
    IgnoreStep,
]

TOOLS: list[type[RecipeTool]] = [
    BrightnessTool,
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
