"""`station bench`, which times a demo."""

import os
import platform
import re
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from station.cli.shared.output import (
    FIRST_EXAMPLE,
    DeviceOption,
    ImagesOption,
    JsonOption,
    RecipeOption,
    print_json,
    print_lines,
)
from station.cli.simulation.bench_tables import print_report
from station.cli.simulation.demo import camera_of, demo_inputs, summary_of
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.bench.workload import Workload
    from station.sim.demo.unattended import UnattendedDemo

_GAP_MS = 100
_SIDES = range(32, 8193)


@dataclass(frozen=True)
class _Rivals:
    file: Path | None
    python: Path | None
    script: Path
    cache: Path
    models: list[Path]


def bench(
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[int | None, Option(min=1, max=10**6, help="300; 1400 with --pages; 10000 with --load.")] = None,
    pause_ms: Annotated[int | None, Option(min=0, help="Idle time between parts: 100, or 30 with --pages.")] = None,
    defective: Annotated[int, Option(min=0, max=100, help="The percentage of parts that are not accepted.")] = 10,
    size: Annotated[str | None, Option(metavar="WxH", help="Add a step that resizes each region to this.")] = None,
    scan_width: Annotated[int | None, Option(min=256, max=8192, help="Widen a line scan to so many pixels.")] = None,
    specks: Annotated[bool, Option("--specks", help="Cover every part with specks.")] = False,
    peers: Annotated[Path | None, Option(metavar="PYTHON", help="A Python with Ultralytics or anomalib.")] = None,
    peer_script: Annotated[Path, Option(help="What that Python runs.")] = Path("tools/bench/peer_side/main.py"),
    peer_cache: Annotated[Path, Option(help="Where it keeps its exported networks.")] = Path("peer-cache"),
    beside: Annotated[list[Path] | None, Option(help="Another model's folder, to time in turns too.")] = None,
    peer: Annotated[Path | None, Option(help="Another network's ONNX file, to time beside the recipe's.")] = None,
    load: Annotated[int | None, Option(min=1, max=200, help="Feed at this percentage of the throughput.")] = None,
    mqtt: Annotated[str | None, Option(metavar="HOST:PORT", help="Publish to this broker, without TLS.")] = None,
    minutes: Annotated[float | None, Option(min=0.01, max=120, help="Run flat out, and watch the memory.")] = None,
    starts: Annotated[int | None, Option(min=1, max=100, help="Time so many starts of 'station run'.")] = None,
    pages: Annotated[int | None, Option(min=1, max=50, help="Compare this many open pages with none.")] = None,
    records: Annotated[int | None, Option(min=10_000, max=10**8, help="Time a store of so many parts.")] = None,
    keep: Annotated[Path | None, Option(help="A folder in which that store stays for the next time.")] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Time the station from trigger to PLC on a simulated line, beside its peers; or with --records, a large store."""
    import asyncio

    from station.bench.endurance import for_minutes, under_load
    from station.bench.pages import time_with_pages
    from station.bench.setup import BenchSetup
    from station.bench.starts import time_starts
    from station.config.station_file import InferenceConfig
    from station.inspection.model_preparation import require_device_used
    from station.sim.demo.options import DemoOptions
    from station.sim.demo.unattended import UnattendedDemo

    if sum(map(bool, (peer or peers or beside, load, minutes, starts, pages, records))) > 1:
        raise InputError(
            "peers, --load, --minutes, --starts, --pages and --records are separate measurements; give one"
        )
    if (pages or records) and (size or scan_width or specks):
        raise InputError("--size, --scan-width and --specks cannot go with --pages or --records")
    if keep and not records:
        raise InputError("--keep needs --records")
    if records:
        (print_json if json else print_report)(_time_records(records, keep))
        return
    count = parts or (1400 if pages else 10_000 if load else 300)
    choice = BenchSetup(
        count, defective, images, _size(size), scan_width, specks, page=bool(peers or load or minutes or starts)
    )
    inference, member = InferenceConfig(device=device), DemoOptions.as_entered(None, mqtt, resume=False)
    with demo_inputs(recipe, images, None) as ready:
        if pages:
            require_device_used(ready.loaded_recipe, ready.loaded_recipe.models, inference)
            line = UnattendedDemo(ready.folder, ready.file, ready.loaded_recipe, inference, page=True, member=member)
            report = time_with_pages(line, ready.parts, count, (30 if pause_ms is None else pause_ms) / 1000, pages)
            _show(line, None, report, json)
            return
        line, workload = choice.set_up(ready.folder, ready.file, ready.parts, inference, member)
        if load:
            report = asyncio.run(under_load(line, workload, count, load))
        elif minutes:
            report = asyncio.run(for_minutes(line, workload, minutes))
        elif starts:
            report = asyncio.run(time_starts(line, workload, starts, count))
        else:
            rivals = _Rivals(peer, peers, peer_script, peer_cache, beside or [])
            report = _race(line, workload, count, pause_ms, rivals)
        _show(line, workload, report, json)


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    sides = re.fullmatch(r"([0-9]{1,4})x([0-9]{1,4})", text)
    if not sides or int(sides[1]) not in _SIDES or int(sides[2]) not in _SIDES:
        raise InputError(f"--size must be a width and a height from {_SIDES[0]} to {_SIDES[-1]}, such as 256x320")
    return int(sides[1]), int(sides[2])


def _race(
    line: "UnattendedDemo", workload: "Workload", parts: int, pause_ms: int | None, rivals: _Rivals
) -> dict[str, Any]:
    import asyncio

    from station.bench.networks import compare
    from station.bench.paces import time_paces
    from station.bench.peers import fastest_peer, model_as_peer, write_job
    from station.bench.summary import network_share

    inference, peers = line.context.config.inference, []
    comparison = rivals.file and compare(next(iter(line.loaded_recipe.models.values())), rivals.file, inference)
    with ExitStack() as stack:
        if rivals.python or rivals.models:
            job = write_job(line.context.folder.parent, line.loaded_recipe, workload, rivals.cache)
        if rivals.python:
            print_lines("Trying the peers' runtimes; the first time, their export takes minutes.", stderr=True)
            peers.append(stack.enter_context(fastest_peer(rivals.python, rivals.script, job)))
        peers += [stack.enter_context(model_as_peer(model, inference.device, job)) for model in rivals.models]
        racing = time_paces(line, workload, parts, pause_ms or _GAP_MS, peers, mainly_gaps=bool(pause_ms))
        report, answers = asyncio.run(racing)
    if not (stages := report["paces"]["idle_gaps" if pause_ms else "one_by_one"]["stages_ms"]):
        why = answers[0].reason.meaning if answers[0].reason else "No verdict reached the PLC"
        raise InputError(f"no part could be judged, so there is nothing to time. {why}")
    return {**summary_of(answers), "stages_ms": stages, **network_share(stages), "comparison": comparison, **report}


def _time_records(parts: int, keep: Path | None) -> dict[str, Any]:
    from station.bench.made_store import made_station
    from station.bench.records import time_store

    with nullcontext(keep) if keep else TemporaryDirectory() as folder:
        return time_store(made_station(Path(folder), parts), parts)


def _show(line: "UnattendedDemo", workload: "Workload | None", report: dict[str, Any], json: bool) -> None:
    """A verdict that is not its picture's makes the timings worthless."""
    from station.bench.summary import add_line_rates, described

    machine = f"{platform.machine()}, {os.cpu_count()} cores, {line.context.config.inference.device}"
    if "paces" in report:
        add_line_rates(line.loaded_recipe, report)
    if json:
        parts = workload and described(line.loaded_recipe, workload)
        print_json({**line.loaded_recipe.as_json(), "machine": machine, "workload": parts, **report})
    else:
        print_lines(f"Recipe {line.loaded_recipe.title}, {camera_of(line.loaded_recipe)}; {machine}")
        print_report(report)
    if any(figures["wrong_verdicts"] for figures in report.get("paces", {}).values()):
        print_lines(
            "Some verdicts or scores were not those that the pipeline gives for the part's frames.", stderr=True
        )
        raise typer.Exit(1)
