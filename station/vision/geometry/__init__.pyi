from .region_image import ANY_ANGLE as ANY_ANGLE, RegionImage as RegionImage
from .shapes import Shape as Shape
from .transforms import (
    box_within as box_within,
    pose_in_frame as pose_in_frame,
    resize_image as resize_image,
    shift_and_scale as shift_and_scale,
    to_opencv_matrix as to_opencv_matrix,
    transform_points as transform_points,
    warp_image as warp_image,
)
