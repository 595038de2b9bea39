"""Changing what the line runs: between parts, and all or nothing across cameras, lights and models."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from station.config.station_file import StationContext
from station.domain.errors import InputError, OperationError
from station.domain.reasons import Reason
from station.line.recipes.loading import (
    RunnableRecipe,
    find_recipe_file,
    load_pipeline,
    read_recipe,
    read_release_status,
    with_current_calibration,
)
from station.line.tracking.controller import LineController
from station.line.workers.device_set import DeviceSet
from station.line.workers.inference_pool import InferencePool
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Recipe
from station.store.recipe_archive import archive_recipe

log = logging.getLogger(__name__)

SWITCH_S = 1.0
_DEVICES_SHARE = 0.5
_POLL_S = 0.002


class RecipeSwitcher:
    """For one change at a time. It keeps one spare pipeline: the one before, or one that loaded too late."""

    def __init__(
        self, context: StationContext, pipeline: InferencePool, controller: LineController, device_set: DeviceSet
    ) -> None:
        self.pipeline = pipeline
        self._spare: InferencePool | None = None
        self._loading = threading.Lock()
        self._context = context
        self._controller = controller
        self._readiness = controller.readiness
        self._device_set = device_set

    async def switch_to(self, choice: str | int, paused_at: float | None) -> None:
        """The line stays ready while the models load, unless it has been paused since `paused_at` already."""
        limit = None if paused_at is None else paused_at + SWITCH_S
        with _too_slow("its models were still loading; they are kept, so ask again"):
            async with asyncio.timeout_at(limit):
                loaded = await asyncio.to_thread(self._load_choice, choice)
                await self._device_set.open_cameras(
                    {*loaded.loaded_recipe.recipe.cameras} - {*self.pipeline.loaded_recipe.recipe.cameras}
                )
        await _open_lanes(loaded.pipeline, limit)
        with self.paused():
            await self.try_device_settings(
                loaded.loaded_recipe.exposed, limit or asyncio.get_running_loop().time() + SWITCH_S
            )
            self._spare, self.pipeline = self.pipeline, loaded.pipeline
            self._readiness.activate_recipe(loaded.loaded_recipe, loaded.release_status, "changeover")
        log.info("recipe %s is active", loaded.loaded_recipe.title)

    async def reload_calibration(self, name: str) -> None:
        """There is no way back from it: a device that refuses the new exposure shows its fault."""
        loaded = await asyncio.to_thread(
            lambda: self._load(with_current_calibration(self._context, self.pipeline.loaded_recipe, name))
        )
        if loaded.loaded_recipe.version != self.pipeline.loaded_recipe.version:
            await _open_lanes(loaded.pipeline, None)
            with self.paused():
                await self.wait_for_parts()
                await self.apply_device_settings(loaded.loaded_recipe.exposed)
                self.pipeline = loaded.pipeline
                self._readiness.activate_recipe(loaded.loaded_recipe, loaded.release_status, "calibration")

    async def reload_release(self) -> None:
        loaded_recipe = self.pipeline.loaded_recipe
        self._readiness.activate_recipe(
            loaded_recipe, await asyncio.to_thread(read_release_status, self._context, loaded_recipe), "changeover"
        )

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._readiness.begin_pause()
        try:
            yield
        finally:
            self._readiness.end_pause()

    async def wait_for_parts(self, delay_s: float = 0) -> None:
        """Waits for `delay_s`, and then until every part in progress has its result."""
        if delay_s:
            await asyncio.sleep(delay_s)
        while not self._controller.tracker.is_empty:
            await asyncio.sleep(_POLL_S)

    async def try_device_settings(self, recipe: Recipe, limit: float | None = None) -> None:
        """While paused. If it raises, the devices are back at the active recipe."""
        with _too_slow("parts were still in flight"):
            async with asyncio.timeout_at(limit):
                await self.wait_for_parts()
        try:
            with _too_slow("a camera or light was still taking its settings"):
                async with asyncio.timeout_at(limit):
                    faults = await self._device_set.prepare(recipe)
            if faults:
                raise OperationError("device_refused", *(fault.detail for fault in faults))
        except OperationError:
            await self.apply_device_settings(self.pipeline.loaded_recipe.exposed)
            raise
        self._controller.note_devices_set_up()

    async def apply_device_settings(self, recipe: Recipe) -> None:
        await self._device_set.prepare(recipe)
        self._controller.note_devices_set_up()

    def _load_choice(self, choice: str | int) -> RunnableRecipe:
        with _unusable():
            loaded_recipe = read_recipe(self._context, find_recipe_file(self._context, choice))
        blocking_fault = read_release_status(self._context, loaded_recipe).blocking_fault
        # A recipe must be active to be calibrated, and a held line runs nothing.
        if blocking_fault and blocking_fault.reason != Reason.MASTERS_DUE and not self._readiness.memory.state.held_by:
            raise OperationError(
                "not_released" if blocking_fault.reason == Reason.UNRELEASED else "not_calibrated",
                blocking_fault.detail,
            )
        return self._load(loaded_recipe)

    def _load(self, loaded_recipe: LoadedRecipe) -> RunnableRecipe:
        with self._loading, _unusable():
            known = (
                each for each in (self.pipeline, self._spare) if each and _is_same(each.loaded_recipe, loaded_recipe)
            )
            self._spare = pipeline = next(known, None) or load_pipeline(self._context, loaded_recipe)
            archive_recipe(self._context, loaded_recipe)
        return RunnableRecipe(pipeline, read_release_status(self._context, loaded_recipe))


async def _open_lanes(lanes: InferencePool, limit: float | None) -> None:
    """They only add speed, so a switch that must keep its time goes on without them, and they join when they can."""
    loop = asyncio.get_running_loop()
    patience_s = None if limit is None else limit - _DEVICES_SHARE * SWITCH_S - loop.time()
    await asyncio.wait([loop.run_in_executor(None, lanes.open)], timeout=patience_s)


def _is_same(one: LoadedRecipe, other: LoadedRecipe) -> bool:
    return (one.name, one.version) == (other.name, other.version)


@contextmanager
def _too_slow(because: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise OperationError("switch_too_slow", f"the switch would take over {SWITCH_S:g} s: {because}") from None


@contextmanager
def _unusable() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise OperationError("recipe_unusable", *error.problems) from error
    except OSError as error:
        raise OperationError("recipe_unusable", str(error)) from error
