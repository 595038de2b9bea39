"""What can be asked of the running line."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from station.config.cameras import Exposure
from station.config.yaml_file import Name, Section, Text
from station.domain.plc_interface import SERIAL_LENGTH
from station.domain.status import PartKey

MAX_CAPTURE = 100_000


class Status(Section):
    ask: Literal["status"] = "status"


class LastPart(Section):
    """`known` spares the line a part that the asker has already."""

    ask: Literal["last_part"] = "last_part"
    longest_side: Annotated[int, Field(ge=16, le=4096)]
    known: PartKey | None = None


class UseRecipe(Section):
    """By name, or by number as the PLC does."""

    ask: Literal["use_recipe"] = "use_recipe"
    recipe: Text | int


class Reload(Section):
    ask: Literal["reload"] = "reload"
    calibration: Text | None = None


class Plain(Section):
    ask: Literal["reset", "hold", "resume", "begin_master_check", "cancel_master_check", "end_capture"]


class Shoot(Section):
    ask: Literal["shoot"] = "shoot"
    view: Name


class Calibrate(Section):
    """Without a view, the step is for the first."""

    ask: Literal["calibrate"] = "calibrate"
    step: int
    view: Name | None = None
    settings: dict[str, JsonValue] = Field(default={}, max_length=20)


class BeginCapture(Section):
    ask: Literal["begin_capture"] = "begin_capture"
    name: Name
    count: Annotated[int, Field(ge=1, le=MAX_CAPTURE)]
    recipe: Text | None = None
    exposure_us: Exposure | None = None


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a control character")
    return text


class StartJob(Section):
    """One part that no PLC announces. A `recipe` or `recipe_version` that is given must be the active one."""

    ask: Literal["start_job"] = "start_job"
    part: Annotated[str, Field(max_length=SERIAL_LENGTH), AfterValidator(_printable)] = ""
    meas_id: Annotated[str, Field(max_length=200), AfterValidator(_printable)] = ""
    recipe: Text | None = None
    recipe_version: Text | None = None
    master: bool = False

    @property
    def part_id(self) -> int:
        """0, unless the text is a number as a PLC could have sent it."""
        number = int(self.part) if self.part.isdecimal() else 0
        return number if str(number) == self.part and number < 2**32 else 0


class EndJob(Section):
    """Without `abort`, the job is let finish."""

    ask: Literal["end_job"] = "end_job"
    abort: bool


Request = Annotated[
    Status | LastPart | UseRecipe | Reload | Plain | Shoot | Calibrate | BeginCapture | StartJob | EndJob,
    Field(discriminator="ask"),
]
