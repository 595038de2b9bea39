"""Switching the line to another recipe. It happens between parts, and for all cameras, lights and models or none."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from station.config import StationContext
from station.domain import InputError, OperationError, Reason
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
from station.recipe import LoadedRecipe, Recipe
from station.store import archive_recipe

log = logging.getLogger(__name__)

SWITCH_S = 1.0
_DEVICES_SHARE = 0.5
_POLL_S = 0.002


class RecipeSwitcher:
    """Changes the recipe that the line runs, one change at a time.

    It keeps one spare pipeline for a quick switch: the previous one, or one that finished loading too late.
    """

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
        """The line stays ready while the models load, unless the PLC's command has paused it, at `paused_at`."""
        deadline = None if paused_at is None else paused_at + SWITCH_S
        with _refusing_on_timeout("its models were still loading. They stay loaded, so try again"):
            async with asyncio.timeout_at(deadline):
                loaded = await asyncio.to_thread(self._load_choice, choice)
                new_cameras = {*loaded.loaded_recipe.recipe.cameras} - {*self.pipeline.loaded_recipe.recipe.cameras}
                await self._device_set.open_cameras(new_cameras)
        await _open_pool(loaded.pipeline, deadline)
        with self.paused():
            await self.try_device_settings(
                loaded.loaded_recipe.with_calibrated_exposures, deadline or time.monotonic() + SWITCH_S
            )
            self._spare, self.pipeline = self.pipeline, loaded.pipeline
            self._readiness.activate_recipe(loaded.loaded_recipe, loaded.release_status, "changeover")
        log.info("recipe %s is active", loaded.loaded_recipe.title)

    async def reload_calibration(self, name: str) -> None:
        """This is not undone if a device refuses the new exposure. That device then shows its fault."""
        loaded = await asyncio.to_thread(
            lambda: self._load(with_current_calibration(self._context, self.pipeline.loaded_recipe, name))
        )
        if loaded.loaded_recipe.version != self.pipeline.loaded_recipe.version:
            await _open_pool(loaded.pipeline, None)
            with self.paused():
                await self.wait_for_parts()
                await self.apply_device_settings(loaded.loaded_recipe.with_calibrated_exposures)
                self.pipeline = loaded.pipeline
                self._readiness.activate_recipe(loaded.loaded_recipe, loaded.release_status, "calibration")

    async def reload_release(self) -> None:
        loaded_recipe = self.pipeline.loaded_recipe
        release_status = await asyncio.to_thread(read_release_status, self._context, loaded_recipe)
        self._readiness.activate_recipe(loaded_recipe, release_status, "changeover")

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

    async def try_device_settings(self, recipe: Recipe, deadline: float | None = None) -> None:
        """Sets the paused line's devices up for a recipe. If that fails, they go back to the active recipe."""
        with _refusing_on_timeout("parts were still being inspected"):
            async with asyncio.timeout_at(deadline):
                await self.wait_for_parts()
        try:
            with _refusing_on_timeout("a camera or light was still taking its settings"):
                async with asyncio.timeout_at(deadline):
                    faults = await self._device_set.prepare(recipe)
            if faults:
                raise OperationError("device_refused", *(fault.detail for fault in faults))
        except OperationError:
            await self.apply_device_settings(self.pipeline.loaded_recipe.with_calibrated_exposures)
            raise
        self._controller.note_devices_set_up()

    async def apply_device_settings(self, recipe: Recipe) -> None:
        await self._device_set.prepare(recipe)
        self._controller.note_devices_set_up()

    def _load_choice(self, choice: str | int) -> RunnableRecipe:
        with _refusing_if_unusable():
            loaded_recipe = read_recipe(self._context, find_recipe_file(self._context, choice))
        blocking_fault = read_release_status(self._context, loaded_recipe).blocking_fault
        # A held line may take any recipe: it inspects nothing, and a recipe must be active to be calibrated.
        if blocking_fault and blocking_fault.reason != Reason.MASTERS_DUE and not self._readiness.memory.state.held_by:
            code = "not_released" if blocking_fault.reason == Reason.UNRELEASED else "not_calibrated"
            raise OperationError(code, blocking_fault.detail)
        return self._load(loaded_recipe)

    def _load(self, loaded_recipe: LoadedRecipe) -> RunnableRecipe:
        with self._loading, _refusing_if_unusable():
            known = (each for each in (self.pipeline, self._spare) if each and _runs(each, loaded_recipe))
            self._spare = pipeline = next(known, None) or load_pipeline(self._context, loaded_recipe)
            archive_recipe(self._context, loaded_recipe)
        return RunnableRecipe(pipeline, read_release_status(self._context, loaded_recipe))


async def _open_pool(pool: InferencePool, deadline: float | None) -> None:
    """Opens the pool's further pipelines. They only add speed, so a switch with a deadline does not wait for all."""
    loop = asyncio.get_running_loop()
    timeout_s = None if deadline is None else deadline - _DEVICES_SHARE * SWITCH_S - loop.time()
    await asyncio.wait([loop.run_in_executor(None, pool.open)], timeout=timeout_s)


def _runs(pool: InferencePool, wanted: LoadedRecipe) -> bool:
    return (pool.loaded_recipe.name, pool.loaded_recipe.version) == (wanted.name, wanted.version)


@contextmanager
def _refusing_on_timeout(because: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise OperationError("switch_too_slow", f"the switch would take over {SWITCH_S:g} s: {because}") from None


@contextmanager
def _refusing_if_unusable() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise OperationError("recipe_unusable", *error.problems) from error
    except OSError as error:
        raise OperationError("recipe_unusable", str(error)) from error
