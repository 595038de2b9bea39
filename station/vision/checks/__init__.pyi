from .fitted_limits import SeenPicture as SeenPicture, limits_around as limits_around
from .image_checks import CheckedPicture as CheckedPicture
from .image_quality import measure_quality as measure_quality
from .limits import ImageCheckLimits as ImageCheckLimits
from .part_position import region_position as region_position
from .scan_movement import require_movement as require_movement
