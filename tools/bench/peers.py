"""Time Station beside its peers: Ultralytics' YOLO, anomalib, another of Station's models, or any ONNX file.

    python tools/bench/peers.py --python PEERS/bin/python --recipe valve-spool --json

Station is timed as by `station bench`. After each of its turns, each peer gets a turn on the same parts.
"""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from onnx_peer import compare_networks
from peer_process import fastest_peer, model_as_peer, write_job
from station.bench.figures import add_line_rates
from station.bench.paces import time_paces
from station.bench.setup import BenchSetup
from station.cli.main import run_program
from station.cli.shared.options import FIRST_EXAMPLE, DeviceOption, ImagesOption, JsonOption, MqttOption, RecipeOption
from station.cli.shared.output import print_lines
from station.cli.simulation.bench import DefectiveOption, PauseOption, ScanWidthOption, SizeOption, SpecksOption
from station.cli.simulation.bench_tables import output_timings, print_paces
from station.cli.simulation.demo_inputs import demo_inputs
from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.sim.demo.options import DemoOptions

PEER_SCRIPT = Path(__file__).parent / "peer_side/main.py"

app = Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(help=__doc__)
def main(
    python: Annotated[Path | None, Option(help="A Python that has Ultralytics or anomalib installed.")] = None,
    script: Annotated[Path, Option(help="The script that this Python runs.")] = PEER_SCRIPT,
    cache: Annotated[Path, Option(help="The folder for the peers' exported networks.")] = Path("peer-cache"),
    beside: Annotated[list[Path] | None, Option(help="The folder of another of Station's models. Repeatable.")] = None,
    onnx: Annotated[Path | None, Option(help="An ONNX file to time beside the recipe's network alone.")] = None,
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[int, Option(min=1, max=10**6, help="The number of parts at each pace.")] = 300,
    pause_ms: PauseOption = None,
    defective: DefectiveOption = 10,
    size: SizeOption = None,
    scan_width: ScanWidthOption = None,
    specks: SpecksOption = False,
    mqtt: MqttOption = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    if not (python or beside or onnx):
        raise InputError("name a peer with --python, --beside or --onnx")
    setup = BenchSetup(parts, defective, images, size, scan_width, specks, page=bool(python))
    inference, options = InferenceConfig(device=device), DemoOptions.as_entered(None, mqtt, resume=False)
    with demo_inputs(recipe, images, None) as inputs, ExitStack() as stack:
        if not inputs.loaded_recipe.models:
            raise InputError(f"recipe {inputs.loaded_recipe.name} has no model, so there is no network to compare")
        demo, workload = setup.set_up(inputs.folder, inputs.file, inputs.parts, inference, options)
        comparison = onnx and compare_networks(next(iter(demo.loaded_recipe.models.values())), onnx, inference)
        peers = []
        if python or beside:
            job = write_job(inputs.folder, demo.loaded_recipe, workload, cache)
        if python:
            print_lines("Trying the peers' runtimes. The first time, their export takes minutes.", stderr=True)
            peers.append(stack.enter_context(fastest_peer(python, script, job)))
        peers += [stack.enter_context(model_as_peer(model, device, job)) for model in beside or ()]
        report = asyncio.run(time_paces(demo, workload, parts, pause_ms, [peer.take_turn for peer in peers]))
        report |= {"comparison": comparison, "peers": [peer.report(report["paces"]) for peer in peers]}
        for peer in report["peers"]:
            add_line_rates(demo.loaded_recipe, peer["paces"])
        output_timings(demo, workload, report, json=json)
    if not json:
        print_peers(report)


def print_peers(report: Mapping[str, Any]) -> None:
    for peer in report["peers"]:
        for run in peer.get("trial", ()):
            print_lines(f"Trial of {run['network']} in {run['runtime']}: {run.get('error') or str(run['ms']) + ' ms'}")
        ratios = ", ".join(f"{times} {pace}" for pace, times in peer["times_faster"].items())
        print_lines(f"Station is this many times as fast as {peer['name']} ({peer['peak_mb']} MB): {ratios}.")
        print_paces(peer["paces"])
    if comparison := report["comparison"]:
        times = "At {size}, Station's network takes {network_ms[p50]} ms, and {peer} takes {peer_ms[p50]} ms."
        print_lines(f"{times} That is {{times_faster}} times as long.".format(**comparison))


if __name__ == "__main__":
    run_program(app, "peers.py")
