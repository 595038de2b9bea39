"""Computes the figures of a timing from the PLC's answers and the station's records."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from station.bench.workload import Workload
from station.recipe import LoadedRecipe
from station.sim.plc import PlcPartResult
from station.store.records import query_records


def percentiles(milliseconds: Sequence[float]) -> dict[str, float | None]:
    values = np.percentile(milliseconds, [50, 99, 100]).round(2).tolist() if milliseconds else [None] * 3
    return dict(zip(("p50", "p99", "max"), values, strict=True))


def summarise_answers(answers: Sequence[PlcPartResult]) -> dict[str, Any]:
    latencies = [answer.latency_ms for answer in answers if answer.latency_ms is not None]
    return {
        "triggered": len(answers),
        "answered": len(latencies),
        **{name: sum(answer.verdict.slug == name for answer in answers) for name in ("accept", "rework", "reject")},
        "faults": sum(answer.is_fault for answer in answers),
        "latency_ms": percentiles(latencies),
    }


def stage_times(database: Path, answers: Sequence[PlcPartResult]) -> dict[str, dict[str, float | None]]:
    """Give the time of each stage. `record_and_plc` is what the PLC saw beyond the station's own stages."""
    rows = query_records(database, "SELECT part_id, timings FROM parts WHERE NOT fault")
    timings = {row["part_id"]: json.loads(row["timings"]) for row in rows}
    times = defaultdict(list)
    for answer in answers:
        if answer.latency_ms is not None and (stages := timings.get(answer.part_id)):
            stages.update(record_and_plc=answer.latency_ms - stages.pop("total"), trigger_to_plc=answer.latency_ms)
            for stage, milliseconds in stages.items():
                times[stage].append(milliseconds)
    return {stage: percentiles(values) for stage, values in times.items()}


def describe_workload(loaded_recipe: LoadedRecipe, workload: Workload) -> dict[str, Any]:
    parts = workload.parts
    rows, columns = parts[0].frames[loaded_recipe.recipe.views[0].name].shape[:2]
    return {
        "different_parts": len(parts),
        "first_frame": f"{columns}x{rows}",
        "most_defects": max(len(each.result.defects) for each in parts),
        "reasons": sorted({each.result.reason.slug for each in parts}),
    }


def network_share(stages: dict[str, Any]) -> dict[str, float]:
    """Compare the cycle with the network's time. A recipe that has only tools gives no such figures."""
    if "network" not in stages:
        return {}
    cycle_ms, network_ms = stages["trigger_to_plc"]["p50"], stages["network"]["p50"]
    return {
        "cycle_over_network": round(cycle_ms / network_ms, 2),
        "not_network_percent": round(100 * (1 - network_ms / cycle_ms), 1),
    }


def add_line_rates(loaded_recipe: LoadedRecipe, paces: dict[str, Any]) -> None:
    """For a line-scan recipe, add the scan lines per second to each pace that has a rate."""
    if lines := sum(view.line_scan.lines for view in loaded_recipe.recipe.views if view.line_scan):
        for figures in paces.values():
            if "parts_per_s" in figures:
                figures["lines_per_s"] = round(lines * figures["parts_per_s"])
