"""`station demo` and `station bench`, which times a demo."""

import asyncio
import logging
import os
import platform
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.live import Live
from rich.table import Table
from rich.text import Text

from station.cli.common import (
    FIRST_EXAMPLE,
    VERDICT_STYLES,
    DeviceOption,
    ImagesOption,
    JsonOption,
    RecipeOption,
    console,
    print_json,
)
from station.core.errors import InputError

if TYPE_CHECKING:
    from station.core.config import Inference
    from station.sim.demo import Answer, Demo
    from station.sim.pictures import Pictures

_HUMAN_PAUSE_S = 0.8


def demo(
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[int | None, typer.Option(min=1, help="Run this many, as fast as they are answered.")] = None,
    keep: Annotated[Path | None, typer.Option(help="A new folder to keep the station file and records in.")] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Run the whole line on this PC: an emulated camera, the station, and a simulated PLC on Modbus TCP."""
    from station.core.config import Inference

    out = console(stderr=json)
    answers: list[Answer] = []
    with _prepared(recipe, images, Inference(device=device), keep) as (line, pictures):
        out.print(f"Recipe {line.product.title}, with {_camera(line)} and a simulated PLC. Ctrl-C stops it.")
        # Redrawing on a timer would take the PLC's thread off its polling, and add to the latency shown.
        with Live(console=out, auto_refresh=False, transient=True) as live, suppress(KeyboardInterrupt):
            counts = Counter[str]()

            def show(answer: "Answer") -> None:
                answers.append(answer)
                counts[answer.verdict.slug] += 1
                if not (json and parts):
                    live.update(Text(", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICT_STYLES)))
                    out.print(_part_line(answer, "" if parts else line.detail_of(answer)))

            asyncio.run(line.run(islice(pictures, parts), 0 if parts else _HUMAN_PAUSE_S, show))
    summary = _summary(answers)
    if json:
        print_json({**summary, **line.product.as_json(), "simulated": True, "results": [a.as_json() for a in answers]})
        return
    out.print(
        "{triggered} triggered, {answered} answered: {accept} accept, {rework} rework, {reject} reject".format(
            **summary
        )
    )
    out.print(f"{summary['faults']} of the rejects were faults")
    if summary["answered"]:
        out.print(
            "Trigger to verdict at the PLC: median {p50} ms, p99 {p99} ms, most {max} ms".format(
                **summary["latency_ms"]
            )
        )


def bench(
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[int, typer.Option(min=1)] = 300,
    pause_ms: Annotated[int, typer.Option(min=0, help="Idle time between parts.")] = 0,
    peer: Annotated[Path | None, typer.Option(help="Another network's ONNX file, to time beside the recipe's.")] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Time every stage from trigger to PLC, on the demo's line."""
    from station.bench.networks import compare
    from station.bench.stages import stage_times
    from station.core.config import Inference

    answers: list[Answer] = []
    inference = Inference(device=device)
    with _prepared(recipe, images, inference, None) as (line, pictures):
        comparison = peer and compare(next(iter(line.product.models.values())), peer, inference)
        asyncio.run(line.run(islice(pictures, parts), pause_ms / 1000, answers.append))
        stages: dict[str, Any] = stage_times(line.site.database, answers)
    if not stages:
        raise InputError("no part could be judged, so there is nothing to time; 'station inspect' says why")
    ratio = round(stages["trigger_to_plc"]["p50"] / stages["network"]["p50"], 2)
    machine = f"{platform.machine()}, {os.cpu_count()} cores, {device}"
    if json:
        report = {"machine": machine, "stages_ms": stages, "cycle_over_network": ratio, "comparison": comparison}
        print_json({**line.product.as_json(), **_summary(answers), **report})
        return
    table = Table("Stage", "p50 ms", "p99 ms", "max ms")
    for stage, times in stages.items():
        table.add_row(stage, *(f"{ms:6.2f}" for ms in times.values()))
    console().print(f"Recipe {line.product.title}, {len(answers)} parts, {_camera(line)}; {machine}", table, sep="\n")
    console().print(f"Trigger to PLC takes {ratio} times the network's time.")
    if comparison:
        text = (
            "At {size} the network alone takes {network_ms[p50]} ms and {peer} {peer_ms[p50]} ms: {times_faster} times."
        )
        console().print(text.format(**comparison))


@contextmanager
def _prepared(
    recipe: str, images: Sequence[str] | None, inference: "Inference", keep: Path | None
) -> Iterator[tuple["Demo", Iterator["Pictures"]]]:
    from station.app.supervisor import log_to_stderr
    from station.core.images import find_images
    from station.core.product import find_recipe, load_product
    from station.sim.demo import Demo
    from station.sim.pictures import photographs, rendered
    from station.sim.samples import Samples

    log_to_stderr(logging.WARNING)
    path = find_recipe(recipe)
    product = load_product(path)
    if images:
        pictures = photographs(find_images(images), [view.name for view in product.recipe.views])
    else:
        try:
            pictures = rendered(Samples.of(path))
        except InputError as error:
            raise InputError(f"{error}; give pictures with --images") from error
    with tempfile.TemporaryDirectory(prefix="station-demo-") as scratch:
        yield Demo(keep or Path(scratch), path, product, inference), pictures


def _camera(line: "Demo") -> str:
    scans = any(view.line_scan for view in line.product.recipe.views)
    return "a simulated line-scan camera" if scans else "an emulated camera"


def _part_line(answer: "Answer", detail: str) -> Text:
    verdict = answer.verdict.slug
    latency = "no answer" if answer.latency_ms is None else f"{answer.latency_ms:6.1f} ms"
    grounds = f"  {answer.reason.slug}{detail and ': ' + detail}" if answer.reason else ""
    return Text.assemble(
        f"{answer.part_id:6}  ", (verdict, VERDICT_STYLES[verdict]), f" {latency}  {answer.name}{grounds}"
    )


def _summary(answers: Sequence["Answer"]) -> dict[str, Any]:
    from station.bench.figures import spread

    latencies = [answer.latency_ms for answer in answers if answer.latency_ms is not None]
    return {
        "triggered": len(answers),
        "answered": len(latencies),
        **{verdict: sum(answer.verdict.slug == verdict for answer in answers) for verdict in VERDICT_STYLES},
        "faults": sum(answer.is_fault for answer in answers),
        "latency_ms": spread(latencies),
    }
