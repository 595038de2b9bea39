from .compression import compress_frame as compress_frame
from .model_preparation import open_prepared as open_prepared, require_device_used as require_device_used
from .pipeline import Pipeline as Pipeline
from .region_plan import RegionTask as RegionTask
from .reinspection import (
    OfflineRecipe as OfflineRecipe,
    PartImages as PartImages,
    PartInMemory as PartInMemory,
    Reinspection as Reinspection,
    follows_from_images as follows_from_images,
    reinspect as reinspect,
)
