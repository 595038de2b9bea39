"""`station demo`."""

import logging
import signal
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.console import Console
from rich.live import Live
from rich.text import Text

from station.cli.shared.output import (
    FIRST_EXAMPLE,
    VERDICT_STYLES,
    DeviceOption,
    ImagesOption,
    JsonOption,
    RecipeOption,
    console,
    print_json,
    printable,
)
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.config.station_file import StationContext
    from station.domain.status import LineStatus
    from station.recipe.loading import LoadedRecipe
    from station.sim.demo.interactive import DemoLogin
    from station.sim.demo.part_frames import PartFrames
    from station.sim.parts.rendered_set import RenderedSet
    from station.sim.plc.feeder import PlcPartResult

_HUMAN_PAUSE_S = 0.8
_DRIFT_PAUSE_S = 0.2
_WEAR = {"lamp": "lamp will fade", "focus": "lens will lose focus"}
_MOST_PARTS = 500_000
"""Some five days' worth. Images have a limit of their own, but records are never dropped."""


@dataclass(frozen=True)
class DemoInputs:
    """`samples` are there if the parts are rendered."""

    folder: Path
    file: Path
    loaded_recipe: "LoadedRecipe"
    parts: Iterator["PartFrames"]
    samples: "RenderedSet | None"


def demo(
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[int | None, typer.Option(min=1, help="Run this many, as fast as they are answered.")] = None,
    drift: Annotated[
        Literal["lamp", "focus"] | None, typer.Option(help="Let the lamp fade or the lens lose focus.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(help="A new folder to keep the station file and records in.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on in the --keep folder of an earlier demo.")] = False,
    mqtt: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Publish to this broker, without TLS.")] = None,
    name: Annotated[str | None, typer.Option(help="The station's name.")] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Run the whole line on this PC: an emulated camera, the station with its page, and a simulated PLC."""
    import asyncio

    from station.config.station_file import InferenceConfig
    from station.sim.demo.interactive import DemoListener, InteractiveDemo
    from station.sim.demo.options import DemoOptions
    from station.sim.demo.unattended import UnattendedDemo

    if drift and images:
        raise InputError("--drift releases the recipe on rendered parts, so it cannot go with --images")
    if resume and (drift or not keep):
        raise InputError("--resume needs --keep with the earlier demo's folder, and cannot go with --drift")
    out, inference = console(stderr=json), InferenceConfig(device=device)
    member = DemoOptions.as_entered(name, mqtt, resume=resume)
    unsent: dict[str, int] = {}
    answers: list[PlcPartResult] = []
    with demo_inputs(recipe, images, keep) as ready, suppress(KeyboardInterrupt):
        out.print(
            f"Recipe {ready.loaded_recipe.title}, with {camera_of(ready.loaded_recipe)} and a simulated PLC. "
            "Ctrl-C stops it."
        )
        if parts and not drift:
            line = UnattendedDemo(ready.folder, ready.file, ready.loaded_recipe, inference, member=member)
            with _published(out, line.context, unsent), _shown(out, answers, None, quiet=json) as show:
                asyncio.run(line.run(islice(ready.parts, parts), 0, show))
        else:
            showcase = InteractiveDemo(ready.folder, ready.loaded_recipe, ready.parts, ready.samples, inference, member)
            if drift and ready.samples:
                out.print("Releasing it on rendered parts, to find its drift limits...")
                showcase.wear_out(drift, ready.samples)
                out.print(f"The {_WEAR[drift]}, until a reset mends it.")
            introduce = partial(_introduce, out, showcase.context, [] if resume else showcase.add_users())
            pause_s = 0 if parts else _DRIFT_PAUSE_S if drift else _HUMAN_PAUSE_S
            quiet = bool(json and parts)
            with _published(out, showcase.context, unsent), _shown(out, answers, showcase.context, quiet=quiet) as show:
                audience = DemoListener(introduce, show, lambda status: out.print(_news(status), style="bold"))
                asyncio.run(showcase.run(parts or _MOST_PARTS, pause_s, audience, until_stop=bool(parts)))
    if json:
        results = [answer.as_json() for answer in answers]
        print_json(
            {**summary_of(answers), **ready.loaded_recipe.as_json(), "simulated": True, **unsent, "results": results}
        )
    else:
        _print_summary(out, summary_of(answers))


@contextmanager
def demo_inputs(recipe: str, images: Sequence[str] | None, keep: Path | None) -> Iterator[DemoInputs]:
    from station.app.logs.setup import log_to_stderr
    from station.recipe.loading import find_recipe, load_recipe
    from station.sim.demo.part_frames import photographed_parts, rendered_parts
    from station.sim.parts.rendered_set import RenderedSet
    from station.system.image_folders import find_images

    log_to_stderr(logging.WARNING)
    # Ended by a service manager or `timeout`, the demo still removes its folder.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A script starts its background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    file = find_recipe(recipe)
    loaded_recipe, samples = load_recipe(file), None
    if images:
        parts = photographed_parts(find_images(images), [view.name for view in loaded_recipe.recipe.views])
    else:
        try:
            parts = rendered_parts(samples := RenderedSet.of(file))
        except InputError as error:
            raise InputError(f"{error}; give pictures with --images") from error
    with tempfile.TemporaryDirectory(prefix="station-demo-") as scratch:
        yield DemoInputs(keep or Path(scratch), file, loaded_recipe, parts, samples)


def camera_of(loaded_recipe: "LoadedRecipe") -> str:
    scans = any(view.line_scan for view in loaded_recipe.recipe.views)
    return "a simulated line-scan camera" if scans else "an emulated camera"


def summary_of(answers: Sequence["PlcPartResult"]) -> dict[str, Any]:
    from station.bench.figures import percentiles

    latencies = [answer.latency_ms for answer in answers if answer.latency_ms is not None]
    return {
        "triggered": len(answers),
        "answered": len(latencies),
        **{verdict: sum(answer.verdict.slug == verdict for answer in answers) for verdict in VERDICT_STYLES},
        "faults": sum(answer.is_fault for answer in answers),
        "latency_ms": percentiles(latencies),
    }


def _introduce(out: Console, context: "StationContext", logins: Sequence["DemoLogin"]) -> None:
    out.print(f"Folder: {context.folder}")
    out.print(f"Page:   {context.config.web.url}", style="bold")
    for login in logins:
        out.print(f"Login:  {login.name:13} password {login.password}")


@contextmanager
def _published(out: Console, context: "StationContext", figures: dict[str, int]) -> Iterator[None]:
    from station.plant.mqtt.progress import mqtt_backlog

    if context.config.mqtt:
        out.print(f"Topics: {context.config.mqtt.topic}/{context.name}/#")
    with suppress(KeyboardInterrupt):
        yield
    if context.config.mqtt:
        figures["mqtt_unsent"] = mqtt_backlog(context)
        out.print(f"Records that the broker has not taken: {figures['mqtt_unsent']}")


@contextmanager
def _shown(
    out: Console, answers: list["PlcPartResult"], context: "StationContext | None", *, quiet: bool
) -> Iterator[Callable[["PlcPartResult"], None]]:
    """With a `site`, each part comes with the station's grounds, and the page's address stays in sight."""
    from station.sim.demo.unattended import recorded_detail

    counts = Counter[str]()

    def show(answer: "PlcPartResult") -> None:
        if not answer.master:
            answers.append(answer)
            counts[answer.verdict.slug] += 1
        if not quiet:
            tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICT_STYLES)
            live.update(Text(f"{tally}; page and logins as above: {context.config.web.url}" if context else tally))
            out.print(_part_line(answer, recorded_detail(context, answer) if context else ""))

    # Redrawing on a timer would take the PLC's thread off its polling, and add to the latency shown.
    with Live(console=out, auto_refresh=False, transient=True) as live:
        yield show


def _part_line(answer: "PlcPartResult", detail: str) -> Text:
    verdict = answer.verdict.slug
    latency = "no answer" if answer.latency_ms is None else f"{answer.latency_ms:6.1f} ms"
    grounds = f"  {answer.reason.slug}{detail and ': ' + detail}" if answer.reason else ""
    return Text.assemble(
        f"{answer.part_id:6}  ", (verdict, VERDICT_STYLES[verdict]), printable(f" {latency}  {answer.name}{grounds}")
    )


def _news(status: "LineStatus") -> str:
    news = f"Line: {status.state.name.lower().replace('_', ' ')}, recipe {status.recipe.name}."
    if status.fault:
        return f"{news} {status.fault_detail or status.fault.meaning}"
    return f"{news} Warning: {status.notice_detail}" if status.notice else news


def _print_summary(out: Console, summary: dict[str, Any]) -> None:
    counts = "{triggered} triggered, {answered} answered: {accept} accept, {rework} rework, {reject} reject"
    out.print(counts.format(**summary))
    out.print(f"{summary['faults']} of the rejects were faults")
    if summary["answered"]:
        times = "Trigger to verdict at the PLC: median {p50} ms, p99 {p99} ms, most {max} ms"
        out.print(times.format(**summary["latency_ms"]))
