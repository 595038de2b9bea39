"""Giving records to clients as OPC UA results. An accept is given only once the line can no longer withdraw it."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from itertools import chain, islice
from typing import Any

from asyncua import ua

from station.config import StationContext
from station.domain import OperationError, Verdict
from station.plant.opcua.nodes import make_structure
from station.store.records import (
    SELECT_PARTS,
    PartItem,
    PartSearch,
    StoredPart,
    find_parts,
    open_records,
    parts_by_key,
    parts_in_frame,
    stored_part_from_row,
    worst_part,
)

MAX_DEPTH = 2000
_PAGE = 125
_KEY = re.compile(r"[0-9a-f]{16}-[1-9][0-9]{0,17}")

ResultFields = dict[str, object]
"""The fields of a ResultDataType."""


class ResultState(IntEnum):
    """The specification's states of a result."""

    COMPLETED = 1
    PROCESSING = 2
    ABORTED = 3
    FAILED = 4


@dataclass(frozen=True)
class ResultFilter:
    """Which results a client asks for. An empty field matches all. `recipes` holds names, each with a version or ""."""

    part: str = ""
    job: str = ""
    meas_id: str = ""
    state: int = 0
    recipes: Sequence[tuple[str, str]] = ()

    def allows(self, part: StoredPart) -> bool:
        is_named = self.part in ("", part.serial, part.plc_serial, str(part.part_id or ""))
        own = (part.recipe, ""), (part.recipe, part.recipe_version)
        return is_named and self.meas_id in ("", part.meas_id) and all(recipe in own for recipe in self.recipes)


@dataclass(frozen=True)
class _PartResult:
    """A stored part. `is_open` means that the line has not yet recorded which verdict it sent, and still may."""

    part: StoredPart
    is_open: bool = False

    @property
    def state(self) -> ResultState:
        part = self.part
        if self.is_open:
            return ResultState.PROCESSING
        if not part.confirmed or part.sent == Verdict.NONE:
            return ResultState.ABORTED
        return ResultState.FAILED if part.reason.is_fault else ResultState.COMPLETED


def recipe_id(name: str, version: str | None, structure: str = "RecipeIdInternalDataType") -> Any:
    return make_structure(structure, Id=name, Version=version)


def result_from_feed(context: StationContext, item: PartItem) -> ResultFields:
    return _result(context, _PartResult(item.part), item.as_json())


def result_by_id(context: StationContext, key: str) -> ResultFields:
    """A job's own ID gives its worst position, which is safe for a client that knows nothing of positions."""
    job = key.partition(".")[0]
    parts = [part for part in _of_job(context, job) if key in (job, _result_id(part))]
    if parts and (found := _read_current(context, [worst_part(parts)])):
        return _result(context, found[0])
    raise OperationError("no_such_part", f"there is no result {key!r}")


def matching_results(context: StationContext, wanted: ResultFilter, start: int, count: int) -> list[ResultFields]:
    """Gives the newest first."""
    pages = [_of_job(context, wanted.job)] if wanted.job else _pages(context, wanted.part)
    current = chain.from_iterable(_read_current(context, list(filter(wanted.allows, page))) for page in pages)
    found = (each for each in current if wanted.state in (0, each.state))
    return [_result(context, each) for each in islice(found, start, start + count)]


def _of_job(context: StationContext, job: str) -> list[StoredPart]:
    """A job has one result for each position of its frame. The last one comes first."""
    firsts = (part for part in parts_by_key(context, [job] if _KEY.fullmatch(job) else []) if part.frame_key == job)
    return [part for first in firsts for part in reversed(parts_in_frame(context, first))]


def _result_id(part: StoredPart) -> str:
    return f"{part.frame_key}.{part.position.number}" if part.position else part.key


def _pages(context: StationContext, text: str) -> Iterator[list[StoredPart]]:
    last = None
    for _ in range(MAX_DEPTH // _PAGE):
        yield (page := find_parts(context, PartSearch(text), _PAGE, last))
        if len(page) < _PAGE:
            return
        last = page[-1]
    raise OperationError("search_too_wide", f"a list reaches {MAX_DEPTH:,} records back. Name a part")


def _read_current(context: StationContext, parts: Sequence[StoredPart]) -> list[_PartResult]:
    """Reads the parts again, in one transaction with the number of the newest session."""
    found = []
    with open_records(context) as connection:
        (last_session,) = connection.execute("SELECT max(id) FROM sessions").fetchone()
        for each in parts:
            row = connection.execute(SELECT_PARTS + "parts.id = ?", (each.id,)).fetchone()
            if row and (part := stored_part_from_row(row)).key == each.key:
                found.append(_PartResult(part, row["session"] == last_session and not part.confirmed))
    return found


def _result(
    context: StationContext, found: _PartResult, feed_message: Mapping[str, object] | None = None
) -> ResultFields:
    """`feed_message` is the part's message in the feed. A result that is looked up has none, and so no `sequence`."""
    part = found.part
    content = feed_message or {"feed_id": part.key, "kind": "part", **part.as_json()}
    number = ua.LocalizedText(str(part.part_id)) if part.serial and part.part_id else None
    ended = part.time + timedelta(milliseconds=part.timings.get("total", 0))
    texts = content["outcome"], content["offered_reason"], json.dumps(content)
    return {
        "ResultId": make_structure("ResultIdDataType", Id=_result_id(part)),
        "IsPartial": found.is_open,
        "IsSimulated": part.simulated,
        "ResultState": int(found.state),
        "MeasId": make_structure("MeasIdDataType", Id=part.meas_id),
        "PartId": make_structure("PartIdDataType", Id=part.serial or str(part.part_id or ""), Description=number),
        "ExternalRecipeId": recipe_id(part.recipe, None, "RecipeIdExternalDataType"),
        "InternalRecipeId": recipe_id(part.recipe, part.recipe_version),
        "InternalConfigurationId": make_structure("ConfigurationIdDataType", Id=context.name),
        "JobId": make_structure("JobIdDataType", Id=part.frame_key),
        "CreationTime": ended,
        "ProcessingTimes": make_structure("ProcessingTimesDataType", StartTime=part.time, EndTime=ended),
        "ResultContent": [*map(ua.Variant, texts), *_named_values(part)],
    }


def _named_values(part: StoredPart) -> Iterator[ua.Variant]:
    """A name and then its value, for a client that cannot read JSON. A value keeps its type when it is missing."""
    if part.position:
        yield from (ua.Variant("position"), ua.Variant(part.position.number, ua.VariantType.Int32))
    for measurement in part.result.measurements:
        value = math.nan if measurement.value is None else measurement.value
        yield from (ua.Variant(measurement.name), ua.Variant(value, ua.VariantType.Double))
    for code in part.result.codes:
        yield from (ua.Variant(code.name), ua.Variant(code.text or ""))
