from .loading import (
    load_pipeline as load_pipeline,
    read_recipe as read_recipe,
    read_release_status as read_release_status,
    recipe_files_by_number as recipe_files_by_number,
    startup_recipe_file as startup_recipe_file,
    station_recipe_files as station_recipe_files,
)
from .startup import (
    archive_startup_recipe as archive_startup_recipe,
    load_startup_state as load_startup_state,
    open_checked_store as open_checked_store,
)
