"""Prints what `station bench` measured."""

import os
import platform
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from rich.table import Table
from rich.text import Text

from station.cli.shared.output import console, print_json, print_lines
from station.cli.simulation.demo_inputs import describe_camera
from station.domain import CheckFailed

if TYPE_CHECKING:
    from station.bench import Workload
    from station.sim.demo import UnattendedDemo

_TIMES = "p50 ms", "p99 ms", "max ms"
_SENTENCES = {
    "cycle_over_network": "The time from trigger to PLC is {cycle_over_network} times that of the network. "
    "{not_network_percent}% of it is spent outside the network.",
    "p99_over_p50": "At {load_percent}% load, with a part every {interval_ms} ms, p99 is {p99_over_p50} times p50.",
    "seconds_and_mb": "In the second half of {minutes} minutes, memory grew by {growth_mb_per_minute} MB a minute.",
    "start_to_ready_ms": "Start to ready: median {start_to_ready_ms[p50]} ms, maximum {start_to_ready_ms[max]} ms.",
    "resident_mb": "The station's processes use {resident_mb} MB of memory together.",
    "peak_mb": "The station's peak memory was {peak_mb} MB.",
    "p99_rise_interval": "The pages change p99 by {p99_rise_percent:+}% (95% interval: {p99_rise_interval[0]:+} to "
    "{p99_rise_interval[1]:+}%). They made {requests} requests, {pictures} of them for pictures. {failures} failed.",
}
_COUNTS = "{not_accepted} not accepted, {faults} faults, {missed_deadlines} missed deadlines, {wrong_verdicts} wrong"


def output_timings(demo: "UnattendedDemo", workload: "Workload | None", report: dict[str, Any], *, json: bool) -> None:
    """Print the report. Fail if a part got a wrong verdict, because the timings then mean nothing."""
    from station.bench import add_line_rates, describe_workload

    loaded_recipe, paces = demo.loaded_recipe, report.get("paces", {})
    machine = f"{platform.machine()}, {os.cpu_count()} cores, {demo.context.config.inference.device}"
    add_line_rates(loaded_recipe, paces)
    if json:
        parts = workload and describe_workload(loaded_recipe, workload)
        print_json({**loaded_recipe.as_json(), "machine": machine, "workload": parts, **report})
    else:
        print_lines(f"Recipe {loaded_recipe.title}, with {describe_camera(loaded_recipe)}, on {machine}")
        _print_report(report)
    if any(figures["wrong_verdicts"] for figures in paces.values()):
        raise CheckFailed("some results differ from those that the pipeline gives for the same frames")


def print_times(heading: str, times: Mapping[str, Mapping[str, float]]) -> None:
    _print_table((heading, *_TIMES), ((name, *(f"{ms:7.2f}" for ms in row.values())) for name, row in times.items()))


def print_paces(paces: Mapping[str, Any]) -> None:
    rows = ((name, of["parts"], *of["latency_ms"].values(), of.get("parts_per_s", "")) for name, of in paces.items())
    _print_table(("Pace", "Parts", *_TIMES, "Parts/s"), rows)


def _print_report(report: Mapping[str, Any]) -> None:
    if "stages_ms" in report:
        print_times("Stage", report["stages_ms"])
    if "pages" in report:
        sides = (0, report["without"]), (report["pages"], report["with"])
        rows = ((pages, side["parts"], side["faults"], *side["latency_ms"].values()) for pages, side in sides)
        _print_table(("Open pages", "Parts", "Faults", *_TIMES), rows)
    if "paces" in report:
        print_paces(report["paces"])
        for pace, figures in report["paces"].items():
            scan_rate = f", {figures['lines_per_s']:,} scan lines a second" if "lines_per_s" in figures else ""
            print_lines(f"{pace}: {_COUNTS.format(**figures)}{scan_rate}.")
    print_lines(*(sentence.format(**report) for key, sentence in _SENTENCES.items() if report.get(key)))


def _print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*headings)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console().print(table)
