from .captures import (
    enclosing_capture as enclosing_capture,
    enclosing_station as enclosing_station,
    label_of_capture_folder as label_of_capture_folder,
    recipe_of_capture as recipe_of_capture,
)
from .image_folders import ImageFolder as ImageFolder, join_folders as join_folders
from .labelled_folder import LabelledFolder as LabelledFolder, read_labelled_folder as read_labelled_folder
from .mask_detection import pixel_digest as pixel_digest
