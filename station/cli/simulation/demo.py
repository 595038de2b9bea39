"""The command `station demo`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from rich.console import Console
from rich.live import Live
from rich.text import Text
from typer import Option

from station.cli.shared.options import FIRST_EXAMPLE, DeviceOption, ImagesOption, JsonOption, MqttOption, RecipeOption
from station.cli.shared.output import VERDICT_STYLES, console, print_json
from station.cli.simulation.demo_answer import DemoAnswer
from station.cli.simulation.demo_inputs import demo_inputs, describe_camera
from station.domain import InputError

if TYPE_CHECKING:
    from station.config import StationContext
    from station.domain import LineStatus
    from station.sim.demo import DemoLogin
    from station.sim.plc import PlcPartResult

_HUMAN_PAUSE_S = 0.8
_DRIFT_PAUSE_S = 0.2
_DRIFTS = {"lamp": "lamp will fade", "focus": "lens will lose focus"}
_MAX_PARTS = 500_000
"""About five days of parts. The demo never deletes records, so it must end at some time."""


def demo(
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[
        int | None, Option(min=1, help="Feed this many parts as fast as possible, then stop.", show_default="no end")
    ] = None,
    drift: Annotated[
        Literal["lamp", "focus"] | None,
        Option(help="Let the lamp fade or the lens lose focus, to show how the line stops for drift."),
    ] = None,
    keep: Annotated[Path | None, Option(help="Keep the station file and the records in this new folder.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue an earlier demo in its --keep folder.")] = False,
    mqtt: MqttOption = None,
    name: Annotated[str | None, Option(help="The name of the station, which is part of its MQTT topics.")] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Run a whole line on this PC, with an emulated camera and a simulated PLC.

    Without --parts, it prints the address of the page and three logins, and runs until you press Ctrl-C.
    """
    import asyncio

    from station.bench import summarise_answers
    from station.config import InferenceConfig
    from station.sim.demo import DemoListener, DemoOptions, InteractiveDemo, UnattendedDemo

    if drift and images:
        raise InputError("--drift releases the recipe on rendered parts, so it cannot be used with --images")
    if resume and (drift or not keep):
        raise InputError("--resume needs --keep with the earlier demo's folder, and cannot be used with --drift")
    out, inference = console(stderr=json), InferenceConfig(device=device)
    options = DemoOptions.as_entered(name, mqtt, resume=resume)
    unsent: dict[str, int] = {}
    answers: list[DemoAnswer] = []
    with demo_inputs(recipe, images, keep) as inputs, suppress(KeyboardInterrupt):
        out.print(
            f"Recipe {inputs.loaded_recipe.title}, with {describe_camera(inputs.loaded_recipe)} and a simulated PLC. "
            "Press Ctrl-C to stop."
        )
        if parts and not drift:
            line = UnattendedDemo(inputs.folder, inputs.file, inputs.loaded_recipe, inference, options=options)
            with (
                _mqtt_progress(out, line.context, unsent),
                _answer_printer(out, answers, line.context, quiet=json, keep_values=json) as show,
            ):
                asyncio.run(line.run(islice(inputs.parts, parts), 0, show))
        else:
            interactive = InteractiveDemo(
                inputs.folder, inputs.loaded_recipe, inputs.parts, inputs.samples, inference, options
            )
            if drift and inputs.samples:
                out.print("Releasing the recipe on rendered parts, to find its drift limits...")
                interactive.start_drift(drift, inputs.samples)
                out.print(f"The {_DRIFTS[drift]}. A reset of the line undoes that.")
            on_ready = partial(_print_address, out, interactive.context, [] if resume else interactive.add_users())
            pause_s = 0 if parts else _DRIFT_PAUSE_S if drift else _HUMAN_PAUSE_S
            quiet = bool(json and parts)
            with (
                _mqtt_progress(out, interactive.context, unsent),
                _answer_printer(out, answers, interactive.context, quiet=quiet, keep_values=json) as show,
            ):
                listener = DemoListener(on_ready, show, lambda status: out.print(_status_line(status), style="bold"))
                asyncio.run(interactive.run(parts or _MAX_PARTS, pause_s, listener, until_stop=bool(parts)))
    summary = summarise_answers([answer.at_plc for answer in answers])
    if json:
        results = [answer.as_json() for answer in answers]
        print_json(
            {
                **summary,
                **inputs.loaded_recipe.as_json(),
                "simulated": True,
                **unsent,
                "results": results,
            }
        )
    else:
        _print_summary(out, summary)


def _print_address(out: Console, context: "StationContext", logins: Sequence["DemoLogin"]) -> None:
    out.print(f"Folder: {context.folder}")
    out.print(f"Page:   {context.config.web.url}", style="bold")
    for login in logins:
        out.print(f"Login:  {login.name:13} password {login.password}")


@contextmanager
def _mqtt_progress(out: Console, context: "StationContext", figures: dict[str, int]) -> Iterator[None]:
    from station.plant.mqtt import mqtt_backlog

    if context.config.mqtt:
        out.print(f"Topics: {context.config.mqtt.topic}/{context.name}/#")
    with suppress(KeyboardInterrupt):
        yield
    if context.config.mqtt:
        figures["mqtt_unsent"] = mqtt_backlog(context)
        out.print(f"Records that are not yet sent to the broker: {figures['mqtt_unsent']}")


@contextmanager
def _answer_printer(
    out: Console, answers: list[DemoAnswer], context: "StationContext", *, quiet: bool, keep_values: bool
) -> Iterator[Callable[["PlcPartResult"], None]]:
    """Prints each part with the values in its records. The totals and the page's address stay in sight."""
    from station.sim.demo import recorded_parts

    counts, web = Counter[str](), context.config.web

    def show(seen: "PlcPartResult") -> None:
        answer = DemoAnswer(seen, recorded_parts(context, seen))
        if not seen.master:
            answers.append(answer if keep_values else DemoAnswer(seen))
            counts[seen.verdict.slug] += 1
        if not quiet:
            totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICT_STYLES)
            live.update(Text(f"{totals}; page and logins as above: {web.url}" if web.enabled else totals))
            out.print(answer.as_text())

    # Redrawing on a timer would interrupt the simulated PLC's polling, and add to the latency that is shown.
    with Live(console=out, auto_refresh=False, transient=True) as live:
        yield show


def _status_line(status: "LineStatus") -> str:
    text = f"Line: {status.state.name.lower().replace('_', ' ')}, recipe {status.recipe.name}."
    if status.fault:
        return f"{text} {status.fault_detail or status.fault.meaning}"
    return f"{text} Warning: {status.notice_detail}" if status.notice else text


def _print_summary(out: Console, summary: dict[str, Any]) -> None:
    counts = "{triggered} triggered, {answered} answered: {accept} accept, {rework} rework, {reject} reject"
    out.print(counts.format(**summary))
    out.print(f"{summary['faults']} of the rejects were station faults")
    if summary["answered"]:
        times = "Trigger to verdict at the PLC: median {p50} ms, p99 {p99} ms, maximum {max} ms"
        out.print(times.format(**summary["latency_ms"]))
