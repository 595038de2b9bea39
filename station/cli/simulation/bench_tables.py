"""What `station bench` found, for people."""

from collections.abc import Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from station.cli.shared.output import console, print_lines

_TIMES = "p50 ms", "p99 ms", "max ms"
_SENTENCES = {
    "cycle_over_network": "Trigger to PLC takes {cycle_over_network} times the network's time; "
    "{not_network_percent}% of it is not the network.",
    "comparison": "At {comparison[size]} the network alone takes {comparison[network_ms][p50]} ms and "
    "{comparison[peer]} {comparison[peer_ms][p50]} ms: {comparison[times_faster]} times.",
    "p99_over_p50": "At {load_percent}% load, a part every {interval_ms} ms, p99 is {p99_over_p50} times p50.",
    "seconds_and_mb": "Over the second half of {minutes} minutes, memory grew by {growth_mb_per_minute} MB a minute.",
    "start_to_ready_ms": "Start to ready: median {start_to_ready_ms[p50]} ms, most {start_to_ready_ms[max]} ms.",
    "resident_mb": "All its processes hold {resident_mb} MB.",
    "peak_mb": "The station's peak memory: {peak_mb} MB.",
    "p99_rise_interval": "The pages change p99 by {p99_rise_percent:+}% (95% interval: {p99_rise_interval[0]:+} to "
    "{p99_rise_interval[1]:+}%). They made {requests} requests, {pictures} for pictures, and {failures} failed.",
    "shift_parts": "{records:,} made-up parts in {megabytes:,} MB; {shift_parts:,} in the shift.",
    "commit_over_empty": "A commit takes {commit_over_empty} times as long as in an empty store.",
}
_COUNTS = "{not_accepted} not accepted, {faults} faults, {missed_deadlines} missed deadlines, {wrong_verdicts} wrong"


def print_report(report: Mapping[str, Any]) -> None:
    if times := report.get("stages_ms") or report.get("times_ms"):
        table = Table("What", *_TIMES)
        for what, spread in times.items():
            table.add_row(what, *(f"{ms:7.2f}" for ms in spread.values()))
        console().print(table)
    if "pages" in report:
        table = Table("Open pages", "Parts", "Faults", *_TIMES)
        for count, side in ((0, report["without"]), (report["pages"], report["with"])):
            table.add_row(*map(str, (count, side["parts"], side["faults"], *side["latency_ms"].values())))
        console().print(table)
    if "paces" in report:
        _print_paces(report)
    print_lines(*(sentence.format(**report) for key, sentence in _SENTENCES.items() if report.get(key)))


def _print_paces(report: Mapping[str, Any]) -> None:
    table, peers = Table("Who", "Pace", "Parts", *_TIMES, "Parts/s"), report.get("peers", ())
    for side in (report, *peers):
        for pace, figures in side["paces"].items():
            cells = figures["parts"], *figures["latency_ms"].values(), figures.get("parts_per_s", "")
            table.add_row(Text(side.get("name", "Station")), pace, *map(str, cells))
    console().print(table)
    for pace, figures in report["paces"].items():
        lines = f", {figures['lines_per_s']:,} lines a second" if "lines_per_s" in figures else ""
        print_lines(f"{pace}: {_COUNTS.format(**figures)}{lines}.")
    for peer in peers:
        for run in peer.get("trial", ()):
            print_lines(f"Trial of {run['network']} in {run['runtime']}: {run.get('error') or str(run['ms']) + ' ms'}")
        ratios = ", ".join(f"{times} {pace}" for pace, times in peer["times_faster"].items())
        print_lines(f"Times faster than {peer['name']} ({peer['peak_mb']} MB): {ratios}.")
