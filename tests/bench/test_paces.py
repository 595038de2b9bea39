import asyncio
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from station.bench.feeder import Pace
from station.bench.rig import PaceResults, running_rig
from station.bench.workload import Workload, with_specks
from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.sim.demo.unattended import UnattendedDemo
from tests.kit import plate, write_recipe

PLATES = plate(), plate(256, 192, (40, 40, 8, 8, 0)), plate(256, 192, (90, 60, 8, 8, 20)), plate(seed=1)


def workload_of(recipe, frames=PLATES, percent=50):
    return Workload.inspected(
        Pipeline(load_recipe(recipe), InferenceConfig()), [{"top": each} for each in frames], percent
    )


@pytest.mark.parametrize("percent", [0, 1, 10, 50, 100])
def test_the_share_of_defective_parts_is_the_one_asked_for(tmp_path, percent):
    order = list(islice(workload_of(write_recipe(tmp_path), percent=percent).order(), 200))
    assert order.count(1) + order.count(2) == 2 * percent


def test_parts_that_cannot_be_judged_are_not_timed(tmp_path):
    recipe, black = write_recipe(tmp_path), np.zeros((192, 256), np.uint8)
    assert len(workload_of(recipe, [black, plate()]).parts) == 1
    with pytest.raises(InputError, match="no part could be inspected"):
        workload_of(recipe, [black])


def test_specks_are_more_defects_than_a_region_may_have(tmp_path):
    [part] = workload_of(write_recipe(tmp_path), with_specks({"top": plate(512, 384)}).values()).parts
    assert len(part.result.defects) >= 100


@pytest.mark.parametrize(("alone_ms", "in_flight"), [(15, 5), (150, 2), (300, 1), (900, 1)])
def test_flat_out_leaves_each_part_its_deadline(alone_ms, in_flight):
    assert Pace.flat_out(alone_ms, 500).in_flight == in_flight


@pytest.mark.realtime
def test_overlapping_parts_get_their_own_pictures_verdicts_and_a_mix_up_would_be_counted(tmp_path):
    recipe = write_recipe(tmp_path, deadline_ms=5000, span_ms=5000)
    workload, results = workload_of(recipe), PaceResults()

    async def run():
        async with running_rig(
            UnattendedDemo(tmp_path / "station", recipe, load_recipe(recipe), InferenceConfig()), workload
        ) as rig:
            for pace in (Pace(in_flight=3), Pace(in_flight=8, interval_ms=1)):
                await rig.run(islice(workload.order(), 20), pace, results)
        return rig

    rig = asyncio.run(run())
    counts = "parts", "not_accepted", "faults", "missed_deadlines", "wrong_verdicts"
    assert [rig.figures(results)[count] for count in counts] == [40, 20, 0, 0, 0]
    two_rejects_swapped = replace(workload, parts=[workload.parts[n] for n in (0, 2, 1, 3)])
    assert replace(rig, workload=two_rejects_swapped).figures(results)["wrong_verdicts"] == 20
    results.fed[0] = replace(results.fed[0], late_ms=5000)
    assert rig.figures(results)["missed_deadlines"] == 1
