from .comparison import ModelComparison as ModelComparison, compare_models as compare_models
from .folds import require_parts_to_compare as require_parts_to_compare, with_folds_of as with_folds_of
from .taught_region import TaughtRegion as TaughtRegion
from .training_images import (
    GatheredImages as GatheredImages,
    folders_to_read as folders_to_read,
    gather_images as gather_images,
)
