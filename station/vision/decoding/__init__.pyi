from .tiling import (
    cut_tiles as cut_tiles,
    resize_for_model as resize_for_model,
    run_tiled as run_tiled,
    tile_image as tile_image,
)
