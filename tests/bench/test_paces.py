import asyncio
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from station.bench.feeder import Pace
from station.bench.paces import beside
from station.bench.peers import fastest_peer, write_job
from station.bench.rig import PaceResults, running_rig
from station.bench.workload import Workload, regions_of, resizing, scanning_wide, widened, with_specks
from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.sim.demo.recipe_copies import copy_recipe
from station.sim.demo.unattended import UnattendedDemo
from tests.kit import plate, write_recipe

PLATES = plate(), plate(256, 192, (40, 40, 8, 8, 0)), plate(256, 192, (90, 60, 8, 8, 20)), plate(seed=1)
PEER = """
import json, sys
if sys.argv[1] == "trial":
    runs = [{"runtime": "slow", "ms": 9}, {"runtime": "broken", "error": "no"}, {"runtime": "quick", "ms": 4}]
    print(json.dumps({"trial": [run | {"network": "net"} for run in runs]}))
else:
    print("{}", flush=True)
    print(json.dumps({"parts": json.loads(input())["parts"], "choice": sys.argv[3:]}), flush=True)
    sys.exit("out of memory")
"""


def workload_of(recipe, frames=PLATES, percent=50):
    return Workload.judged(
        Pipeline(load_recipe(recipe), InferenceConfig()), [{"top": each} for each in frames], percent
    )


@pytest.mark.parametrize("percent", [0, 1, 10, 50, 100])
def test_the_share_of_defective_parts_is_the_one_asked_for(tmp_path, percent):
    order = list(islice(workload_of(write_recipe(tmp_path), percent=percent).order(), 200))
    assert order.count(1) + order.count(2) == 2 * percent


def test_parts_that_cannot_be_judged_are_not_timed(tmp_path):
    recipe, black = write_recipe(tmp_path), np.zeros((192, 256), np.uint8)
    assert len(workload_of(recipe, [black, plate()]).specimens) == 1
    with pytest.raises(InputError, match="no part could be judged"):
        workload_of(recipe, [black])


def test_specks_are_more_defects_than_a_region_may_have(tmp_path):
    [specimen] = workload_of(write_recipe(tmp_path), with_specks({"top": plate(512, 384)}).values()).specimens
    assert len(specimen.result.defects) >= 100


def test_a_widened_scan_is_inspected_whole_and_handed_to_a_peer_in_pieces(tmp_path):
    narrow = load_recipe(write_recipe(tmp_path, view={"line_scan": {"lines": 192, "strip_lines": 64}}))
    wide = copy_recipe(tmp_path / "wide", scanning_wide(narrow, 2048), None)
    frames = widened(narrow, {"top": plate()}, 2048)
    assert regions_of(load_recipe(wide), frames)[0].shape == (1280, 2048)
    write_job(tmp_path, load_recipe(wide), workload_of(wide, frames.values()), tmp_path)
    [pieces] = np.load(tmp_path / "pieces.npy")
    assert np.array_equal(np.block([[pieces[0], pieces[1]], [pieces[2], pieces[3]]]), frames["top"])


def test_a_peer_is_refused_regions_of_several_sizes_until_the_recipe_resizes_them(tmp_path):
    recipe = write_recipe(tmp_path)
    loaded_recipe, workload = load_recipe(recipe), workload_of(recipe, [plate(), plate(128, 128)])
    with pytest.raises(InputError, match="one size"):
        write_job(tmp_path, loaded_recipe, workload, tmp_path)
    write_job(tmp_path, resizing(loaded_recipe, (64, 96)), workload, tmp_path)
    assert np.load(tmp_path / "pieces.npy").shape == (2, 1, 96, 64)


def test_the_trials_fastest_runtime_races_and_its_failure_is_told(tmp_path):
    (script := tmp_path / "peer.py").write_text(PEER)
    with fastest_peer(Path(sys.executable), script, tmp_path / "job.json") as peer:
        assert peer.ask([2, 0], 0, 1) == {"parts": [2, 0], "choice": ["net", "quick"]}
        assert len(peer.facts["trial"]) == 3
        with pytest.raises(InputError, match="the peer failed: out of memory"):
            peer.ask([1], 0, 1)


def test_a_peer_is_compared_at_each_pace():
    ours = {"one_by_one": {"latency_ms": {"p50": 10}}, "idle_gaps": {"latency_ms": {"p50": 20}}}
    ours["flat_out"] = {"parts_per_s": 120}
    turns = [{"ms": [40, 50], "found": 1}, {"ms": [60], "found": 0}]
    report = beside(ours, turns, [{"ms": [60], "found": 0}])
    assert report["times_faster"] == {"one_by_one": 5, "idle_gaps": 3, "flat_out": 6}


@pytest.mark.parametrize(("alone_ms", "in_flight"), [(15, 5), (150, 2), (300, 1), (900, 1)])
def test_flat_out_leaves_each_part_its_deadline(alone_ms, in_flight):
    assert Pace.flat_out(alone_ms, 500).in_flight == in_flight


@pytest.mark.realtime
def test_overlapping_parts_get_their_own_pictures_verdicts_and_a_mix_up_would_be_counted(tmp_path):
    recipe = write_recipe(tmp_path, deadline_ms=5000, span_ms=5000)
    workload, tally = workload_of(recipe), PaceResults()

    async def run():
        async with running_rig(
            UnattendedDemo(tmp_path / "station", recipe, load_recipe(recipe), InferenceConfig()), workload
        ) as rig:
            for pace in (Pace(in_flight=3), Pace(in_flight=8, interval_ms=1)):
                await rig.run(islice(workload.order(), 20), pace, tally)
        return rig

    rig = asyncio.run(run())
    counts = "parts", "not_accepted", "faults", "missed_deadlines", "wrong_verdicts"
    assert [rig.figures(tally)[count] for count in counts] == [40, 20, 0, 0, 0]
    two_rejects_swapped = replace(workload, specimens=[workload.specimens[n] for n in (0, 2, 1, 3)])
    assert replace(rig, workload=two_rejects_swapped).figures(tally)["wrong_verdicts"] == 20
    tally.fed[0] = replace(tally.fed[0], late_ms=5000)
    assert rig.figures(tally)["missed_deadlines"] == 1
