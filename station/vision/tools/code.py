"""The tool `code`."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from station.config import Text
from station.domain import ACCEPTED, MAX_CODE_LENGTH, Code, Decision, InspectionResult, Reason, Verdict
from station.vision.codes.reading import Reading, Symbology, read_codes
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.area_tool import AreaTool
from station.vision.tools.tool import ToolResult

_SHOWN_CHARACTERS = 60


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> Callable[[str], bool]:
    """pydantic's regular expressions take linear time. With Python's own, one pattern could stall the line."""
    try:
        # The pattern is first compiled alone, so that a stray bracket cannot break out of the group around it.
        SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
        whole = core_schema.str_schema(pattern=rf"\A(?:{pattern})\z", regex_engine="rust-regex")
        return SchemaValidator(whole).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].rpartition("rror: ")[2].strip().rstrip(".")
        raise ValueError(f"this is not a regular expression that Station can use: {cause}") from None


def _check_pattern(pattern: str) -> str:
    _matcher(pattern)
    return pattern


class CodeTool(AreaTool):
    """Reads one DataMatrix, QR or Code 128 code. No read rejects the part, and so do two different codes."""

    tool: Literal["code"]
    symbology: Symbology | None = None
    """The kind of code. Without it, all three kinds are read."""
    pattern: Annotated[Text, AfterValidator(_check_pattern)] | None = None
    """A regular expression that the whole text must match, such as `'SN[0-9]{6}'`."""
    is_serial: bool = False
    """Whether the text becomes the part's serial in its record."""
    equals_plc_serial: bool = False
    """Whether the text must equal the serial that the PLC sent with the trigger. An empty serial rejects the part."""

    def inspect(self, region: InspectedRegion) -> ToolResult:
        readings = self._read(region)
        code = Code(self.name, None, view=region.view.name, region=region.name)
        if not readings:
            return self._rejected(code, Reason.NO_READ, "could not be read")
        if len(readings) > 1:
            texts = " and ".join(_quoted(each.text) for each in readings[:2])
            return self._rejected(code, Reason.WRONG_CODE, f"shows {len(readings)} different codes, such as {texts}")
        (reading,) = readings
        code = replace(code, text=reading.text[:MAX_CODE_LENGTH], symbology=reading.symbology)
        if problem := self._text_problem(reading, region.plc_serial):
            return self._rejected(code, Reason.WRONG_CODE, f"reads {_quoted(reading.text)}, {problem}")
        return ToolResult(codes=(replace(code, ok=True, is_serial=self.is_serial),), by_rules=ACCEPTED)

    def _read(self, region: InspectedRegion) -> list[Reading]:
        """One reading for each different text whose code has its centre in the area."""
        left, top, right, bottom = box = region.box_of(self.area)
        readings = {}
        for reading in read_codes(region.image[top:bottom, left:right], self.symbology):
            corners = reading.corners + box[:2]
            if inside := region.are_in(self.area, box, corners.mean(0, keepdims=True))[0]:
                readings[reading.text] = reading
            if region.overlay:
                region.overlay.add("found" if inside else "refused", corners)
        return list(readings.values())

    def _text_problem(self, reading: Reading, plc_serial: str | None) -> str | None:
        if len(reading.text) > MAX_CODE_LENGTH:
            return f"which has {len(reading.text)} characters, limit {MAX_CODE_LENGTH}"
        if not reading.text.strip():
            return "which is empty"
        if self.pattern and not _matcher(self.pattern)(reading.text):
            return f"which does not match the pattern {self.pattern}"
        # An image file has no trigger, and so no serial to compare with.
        if self.equals_plc_serial and plc_serial is not None and plc_serial not in (reading.text, reading.raw_text):
            return f"but the PLC sent {_quoted(plc_serial) if plc_serial else 'no serial'}"
        return None

    def _rejected(self, code: Code, reason: Reason, problem: str) -> ToolResult:
        detail = f"{Verdict.REJECT.phrase}: {self.name} in {code.region} {problem}"
        decision = Decision("code", code.view, code.region, stated=f"{self.name}: {self.pattern or 'one code'}")
        return ToolResult(
            codes=(code,), by_rules=InspectionResult(Verdict.REJECT, reason, detail, 0.0, decision=decision)
        )


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")
