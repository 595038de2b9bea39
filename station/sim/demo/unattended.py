"""Runs the demo that feeds parts by itself."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path

from station.config import InferenceConfig
from station.recipe import LoadedRecipe
from station.sim.demo.demo_station import create_demo_folder, running_demo_station, wait_until_ready, write_demo_station
from station.sim.demo.emulator_images import EmulatorImages
from station.sim.demo.options import DEFAULT_OPTIONS, DemoOptions
from station.sim.demo.part_frames import PartFrames
from station.sim.demo.recipe_copies import copy_recipe
from station.sim.plc.feeder import PlcPartResult


class UnattendedDemo:
    """Feeds parts to one recipe. Nobody operates the station, so a line that is not ready is an error."""

    def __init__(
        self,
        folder: Path,
        recipe: Path,
        loaded_recipe: LoadedRecipe,
        inference: InferenceConfig,
        page: bool = False,
        options: DemoOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.loaded_recipe = loaded_recipe
        if options.resume:
            self.context = options.resumed(folder, loaded_recipe.name, page=page)
            return
        create_demo_folder(folder, loaded_recipe)
        if loaded_recipe.recipe.masters:
            recipe = copy_recipe(folder, loaded_recipe, None)
        self.context = write_demo_station(folder, str(recipe.resolve()), [recipe], inference, options, page=page)

    async def run(
        self, parts: Iterator[PartFrames], pause_s: float, on_answer: Callable[[PlcPartResult], None]
    ) -> None:
        recipe = self.loaded_recipe.recipe
        async with running_demo_station(self.context, recipe.deadline_ms) as (feeder, station):
            part_id = 0
            while name := await feeder.poll_during(asyncio.to_thread(self._present, parts)):
                await wait_until_ready(feeder, station)
                part_id += 1
                on_answer(await feeder.feed(part_id, name, recipe.number))
                # A station that was held up may still owe this part a shot, which must not show the next one.
                if not feeder.has_taken_all_shots():
                    await wait_until_ready(feeder, station)
                if pause_s:
                    await feeder.poll_during(asyncio.sleep(pause_s))

    def _present(self, parts: Iterator[PartFrames]) -> str | None:
        for part in parts:
            EmulatorImages(self.context.folder).present(self.loaded_recipe.recipe, part.frames)
            return part.name
        return None
