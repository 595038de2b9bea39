"""Codes: the text that a code reader has read on a part."""

from dataclasses import dataclass

MAX_CODE_LENGTH = 200


@dataclass(frozen=True)
class Code:
    """What the code reader with this `name` has read. `text` is None if it could not read a code.

    `symbology` is `datamatrix`, `qr` or `code128`. With `is_serial`, the text is the part's serial in its record.
    """

    name: str
    text: str | None
    symbology: str = ""
    ok: bool = False
    is_serial: bool = False
    view: str = ""
    region: str = ""

    def as_json(self) -> dict[str, object]:
        return dict(vars(self))
