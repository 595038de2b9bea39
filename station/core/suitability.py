"""Whether a product can run on a given station."""

from collections.abc import Iterator

from station.core.config import StationConfig
from station.core.errors import InputError
from station.core.product import Product


def require_suitable(product: Product, config: StationConfig) -> None:
    if problems := list(dict.fromkeys(_problems(product, config))):
        raise InputError(*(f"recipe {product.name}: {problem}" for problem in problems))


def _problems(product: Product, config: StationConfig) -> Iterator[str]:
    for view in product.recipe.views:
        camera = config.cameras.get(view.camera)
        if camera is None:
            yield f"the station file has no camera {view.camera!r}; it has {', '.join(config.cameras)}"
        elif not camera.simulated:
            if view.calibration and (serial := product.calibrations[view.calibration].serial) != camera.serial:
                yield f"calibration {view.calibration} was made for camera {serial}, not {camera.serial}"
            for region in view.regions:
                manifest = product.models[region.model].manifest
                if manifest.example or manifest.trained_on != "photographs":
                    yield f"model {region.model} is an example; a real camera needs one taught on its own images"
