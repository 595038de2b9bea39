"""The figures that follow from the others."""

from typing import Any

from station.bench.workload import Workload
from station.recipe.loading import LoadedRecipe


def described(loaded_recipe: LoadedRecipe, workload: Workload) -> dict[str, Any]:
    specimens = workload.specimens
    rows, columns = specimens[0].frames[loaded_recipe.recipe.views[0].name].shape
    return {
        "different_parts": len(specimens),
        "first_frame": f"{columns}x{rows}",
        "most_defects": max(len(each.result.defects) for each in specimens),
        "reasons": sorted({each.result.reason.slug for each in specimens}),
    }


def network_share(stages: dict[str, Any]) -> dict[str, float]:
    cycle_ms, network_ms = stages["trigger_to_plc"]["p50"], stages["network"]["p50"]
    return {
        "cycle_over_network": round(cycle_ms / network_ms, 2),
        "not_network_percent": round(100 * (1 - network_ms / cycle_ms), 1),
    }


def add_line_rates(loaded_recipe: LoadedRecipe, report: dict[str, Any]) -> None:
    if lines := sum(view.line_scan.lines for view in loaded_recipe.recipe.views if view.line_scan):
        for side in (report, *report.get("peers", ())):
            for figures in side["paces"].values():
                if "parts_per_s" in figures:
                    figures["lines_per_s"] = round(lines * figures["parts_per_s"])
