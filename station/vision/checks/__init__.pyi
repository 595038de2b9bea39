from .image_quality import (
    ImageCheckLimits as ImageCheckLimits,
    ImageQuality as ImageQuality,
    check_image as check_image,
    measure_quality as measure_quality,
    require_quality as require_quality,
)
from .part_position import region_position as region_position
from .scan_movement import require_movement as require_movement
