"""Make the pictures in `patterns` from rendered good parts. Fit the appearance checks again afterwards.

python tools/example_patterns.py
"""

import cv2
import numpy as np

from station.domain.arrays import Array
from station.recipe.library import SHIPPED_FOLDER, STEP_FILES_FOLDER
from station.sim.parts import bolt, tray
from station.sim.parts.renderer import RenderedView

BOLT_SEED, TRAY_SEED = 1_000_242, 1_000_000
"""This bolt has nearly the nominal sizes, and this tray has no oil on its first plate."""


def straight_part(view: RenderedView, size: tuple[int, int]) -> Array:
    """The first part of the frame, turned level, in the middle of a picture of this width and height."""
    x, y, degrees = view.truth[0].pose
    matrix = cv2.getRotationMatrix2D((x, y), degrees, 1)
    matrix[:, 2] += np.subtract(size, 1) / 2 - (x, y)
    return cv2.warpAffine(view.frame, matrix, size, flags=cv2.INTER_CUBIC)


def main() -> None:
    pictures = {
        "bolt": straight_part(bolt.render_bolt(BOLT_SEED), (820, 300)),
        "tray-plate": straight_part(tray.render_tray(TRAY_SEED), (440, 340)),
        "tray-empty": tray.render_tray(TRAY_SEED, ["empty_nest"] * len(tray.NESTS)).frame,
    }
    for name, picture in pictures.items():
        path = SHIPPED_FOLDER / STEP_FILES_FOLDER / f"{name}.png"
        cv2.imwrite(str(path), picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])
        print(path)


if __name__ == "__main__":
    main()
