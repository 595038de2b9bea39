"""The recipe's `plc` section, which chooses what the PLC gets besides the verdict."""

from typing import Annotated

from pydantic import Field, model_validator

from station.config import Name, Section
from station.domain import MAX_VALUES, OTHER_CLASS, Code, Measurement


class PlcSource(Section):
    """Names a measurement or a code reader. The name alone is short for `{name: NAME}`."""

    name: Name
    """The name of the measurement or of the code reader."""
    region: Name | None = None
    """The region. It is needed only if the name occurs in several regions."""
    view: Name | None = None
    """The view. It is needed only if the name and the region occur in several views."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_name(cls, data: object) -> object:
        return {"name": data} if isinstance(data, str | int) and not isinstance(data, bool) else data

    def matches(self, found: Measurement | Code) -> bool:
        return found.name == self.name and self.region in (None, found.region) and self.view in (None, found.view)


class PlcMeasurement(PlcSource):
    """A measurement that the PLC gets as a whole number. The name alone is short for `{name: NAME}`."""

    decimals: Annotated[int, Field(ge=0, le=6)] = 3
    """How many decimals are sent. With 3, the PLC reads 12.345 mm as 12345."""


class PlcOutputs(Section):
    """What the PLC gets in the detail blocks, besides the verdict."""

    classes: dict[Name, Annotated[int, Field(ge=1, lt=OTHER_CLASS)]] = Field(default={}, max_length=200)
    """The number that the PLC reads for each class of defect. A class that is not listed has the number 65535."""
    measurements: Annotated[tuple[PlcMeasurement, ...], Field(max_length=MAX_VALUES)] = ()
    """The measurements that the PLC reads as `value1`, `value2` and so on, in this order."""
    code: PlcSource | None = None
    """The code reader whose text the PLC reads."""
