"""The command `station bench`."""

from typing import Annotated

from typer import Option

from station.cli.shared.options import FIRST_EXAMPLE, DeviceOption, ImagesOption, JsonOption, MqttOption, RecipeOption
from station.cli.simulation.bench_tables import output_timings
from station.cli.simulation.demo_inputs import demo_inputs
from station.domain import InputError

PartsOption = Annotated[
    int | None,
    Option(min=1, max=10**6, help="The number of parts.", show_default="300; 1400 with --pages; 10000 with --load"),
]
PauseOption = Annotated[
    int | None, Option(min=0, help="The idle time between two parts, in ms.", show_default="100; 30 with --pages")
]
DefectiveOption = Annotated[int, Option(min=0, max=100, help="The percentage of the parts that are defective.")]
SizeOption = Annotated[str | None, Option(metavar="WxH", help="Resize each region to this size, such as 256x320.")]
ScanWidthOption = Annotated[int | None, Option(min=256, max=8192, help="Widen a line scan to this many pixels.")]
SpecksOption = Annotated[bool, Option("--specks", help="Cover every part with dark specks, as a worst case.")]


def bench(
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: PartsOption = None,
    pause_ms: PauseOption = None,
    defective: DefectiveOption = 10,
    size: SizeOption = None,
    scan_width: ScanWidthOption = None,
    specks: SpecksOption = False,
    load: Annotated[
        int | None, Option(min=1, max=200, help="Measure the throughput, then feed parts at this percentage of it.")
    ] = None,
    mqtt: MqttOption = None,
    minutes: Annotated[
        float | None, Option(min=0.01, max=120, help="Run at full speed for this long, and measure the memory.")
    ] = None,
    starts: Annotated[int | None, Option(min=1, max=100, help="Time this many starts of 'station run'.")] = None,
    pages: Annotated[
        int | None, Option(min=1, max=50, help="Measure how much this many open pages slow the line.")
    ] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Time a recipe on this PC, from the trigger to the verdict at a simulated PLC.

    Parts are fed one by one, with idle gaps, and at full speed. The exit code is 1 if a part got a wrong verdict.
    """
    import asyncio

    from station.bench import BenchSetup, time_paces, time_starts, time_under_load, time_with_pages, watch_memory
    from station.config import InferenceConfig
    from station.inspection import require_device_used
    from station.sim.demo import DemoOptions, UnattendedDemo

    if sum(map(bool, (load, minutes, starts, pages))) > 1:
        raise InputError("--load, --minutes, --starts and --pages are separate measurements. Give only one of them")
    if pages and (size is not None or scan_width or specks):
        raise InputError("--size, --scan-width and --specks cannot be used with --pages")
    count = parts or (1400 if pages else 10_000 if load else 300)
    setup = BenchSetup(count, defective, images, size, scan_width, specks, page=bool(load or minutes or starts))
    inference, options = InferenceConfig(device=device), DemoOptions.as_entered(None, mqtt, resume=False)
    with demo_inputs(recipe, images, None) as inputs:
        if pages:
            require_device_used(inputs.loaded_recipe, inputs.loaded_recipe.models, inference)
            demo = UnattendedDemo(
                inputs.folder, inputs.file, inputs.loaded_recipe, inference, page=True, options=options
            )
            report = time_with_pages(demo, inputs.parts, count, (30 if pause_ms is None else pause_ms) / 1000, pages)
            output_timings(demo, None, report, json=json)
            return
        demo, workload = setup.set_up(inputs.folder, inputs.file, inputs.parts, inference, options)
        if load:
            timing = time_under_load(demo, workload, count, load)
        elif minutes:
            timing = watch_memory(demo, workload, minutes)
        elif starts:
            timing = time_starts(demo, workload, starts, count)
        else:
            timing = time_paces(demo, workload, count, pause_ms)
        output_timings(demo, workload, asyncio.run(timing), json=json)
