from .check import AppearanceCheck as AppearanceCheck, CellNetwork as CellNetwork
from .comparison import (
    FeatureSpread as FeatureSpread,
    FeatureVariation as FeatureVariation,
    appearance_features as appearance_features,
    compare_features as compare_features,
)
from .features import (
    APPEARANCE_CELL_PX as APPEARANCE_CELL_PX,
    APPEARANCE_MAX_PIXELS as APPEARANCE_MAX_PIXELS,
    GREY_FEATURES as GREY_FEATURES,
    cell_means as cell_means,
    halve_image as halve_image,
    reduce_image as reduce_image,
    smooth_cells as smooth_cells,
)
from .file import APPEARANCE as APPEARANCE, APPEARANCE_FILE as APPEARANCE_FILE, AppearanceFile as AppearanceFile
