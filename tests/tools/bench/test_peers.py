import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import peers
from peer_process import compare_paces, fastest_peer, write_job
from station.bench.workload import regions_of, widened_frames, with_resize_step, with_wide_scan
from station.domain.errors import InputError
from station.recipe.loading import load_recipe
from station.sim.demo.recipe_copies import copy_recipe
from station.system.image_files import write_image
from tests.bench.test_paces import workload_of
from tests.kit import plate, write_recipe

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
STEADY_PEER = """
import json, sys
print(json.dumps({"trial": [{"network": "net", "runtime": "quick", "ms": 4}]}), flush=True)
for request in sys.stdin:
    print(json.dumps({"ms": [40 for _ in json.loads(request)["parts"]], "found": 0}), flush=True)
"""


def test_a_widened_scan_is_inspected_whole_and_handed_to_a_peer_in_pieces(tmp_path):
    narrow = load_recipe(write_recipe(tmp_path, view={"line_scan": {"lines": 192, "strip_lines": 64}}))
    wide = copy_recipe(tmp_path / "wide", with_wide_scan(narrow, 2048), None)
    frames = widened_frames(narrow, {"top": plate()}, 2048)
    assert regions_of(load_recipe(wide), frames)[0].shape == (1280, 2048)
    write_job(tmp_path, load_recipe(wide), workload_of(wide, frames.values()), tmp_path)
    [pieces] = np.load(tmp_path / "pieces.npy")
    assert np.array_equal(np.block([[pieces[0], pieces[1]], [pieces[2], pieces[3]]]), frames["top"])


def test_a_peer_is_refused_regions_of_several_sizes_until_the_recipe_resizes_them(tmp_path):
    recipe = write_recipe(tmp_path)
    loaded_recipe, workload = load_recipe(recipe), workload_of(recipe, [plate(), plate(128, 128)])
    with pytest.raises(InputError, match="one size"):
        write_job(tmp_path, loaded_recipe, workload, tmp_path)
    write_job(tmp_path, with_resize_step(loaded_recipe, "64x96"), workload, tmp_path)
    assert np.load(tmp_path / "pieces.npy").shape == (2, 1, 96, 64)


def test_the_trials_fastest_runtime_is_timed_and_its_failure_is_reported(tmp_path):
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
    report = compare_paces(ours, turns, [{"ms": [60], "found": 0}])
    assert report["times_faster"] == {"one_by_one": 5, "idle_gaps": 3, "flat_out": 6}


@pytest.mark.realtime
def test_the_script_times_a_library_and_another_model_beside_the_station(tmp_path):
    (script := tmp_path / "peer.py").write_text(STEADY_PEER)
    write_image(image := tmp_path / "plate.png", plate())
    recipe = write_recipe(tmp_path, deadline_ms=5000, span_ms=5000)
    options = "--python", sys.executable, "--script", script, "--beside", tmp_path / "models/toy", "--parts", "2"
    command = [sys.executable, peers.__file__, *options, "--recipe", recipe, "--images", image, "--json"]
    report = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    assert [peer["name"] for peer in report["peers"]] == ["net in quick", "toy in cpu"]
    assert report["peers"][0]["paces"]["one_by_one"]["parts_per_s"] == 25 and report["answered"] == 2
