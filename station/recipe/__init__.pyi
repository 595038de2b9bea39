from .appearance_files import (
    example_appearance as example_appearance,
    picture_hash as picture_hash,
    released_appearance_path as released_appearance_path,
)
from .drift_limits import (
    DRIFT_WARNING_SHARE as DRIFT_WARNING_SHARE,
    MAX_DRIFT_WINDOW as MAX_DRIFT_WINDOW,
    DriftKey as DriftKey,
    DriftLimit as DriftLimit,
    DriftMetric as DriftMetric,
    drift_values as drift_values,
    trimmed_mean as trimmed_mean,
    trimmed_spread as trimmed_spread,
)
from .kinds import STEP_KINDS as STEP_KINDS
from .library import (
    RESTORED_FOLDER as RESTORED_FOLDER,
    SHIPPED_FOLDER as SHIPPED_FOLDER,
    STEP_FILES_FOLDER as STEP_FILES_FOLDER,
    RecipeLibrary as RecipeLibrary,
)
from .light_checks import (
    dollar_protocol_problems as dollar_protocol_problems,
    light_problems as light_problems,
    pulse_start_us as pulse_start_us,
)
from .loading import (
    LoadedRecipe as LoadedRecipe,
    calibration_for_view as calibration_for_view,
    calibration_problems as calibration_problems,
    find_calibration as find_calibration,
    find_recipe as find_recipe,
    load_recipe as load_recipe,
    station_folder_for as station_folder_for,
    views_share_correction as views_share_correction,
)
from .plc_outputs import PlcOutputs as PlcOutputs
from .rule_checks import rule_problems as rule_problems
from .schema import (
    MAX_DEADLINE_MS as MAX_DEADLINE_MS,
    MasterCheckSettings as MasterCheckSettings,
    MasterPart as MasterPart,
    Recipe as Recipe,
    Region as Region,
    StopLimits as StopLimits,
    View as View,
)
from .station_checks import (
    MAX_WINDOW_SHARE as MAX_WINDOW_SHARE,
    require_recipe_fits_station as require_recipe_fits_station,
    require_views_fit_station as require_views_fit_station,
)
from .step_files import (
    copy_step_files as copy_step_files,
    find_step_files as find_step_files,
    read_recipe_and_step_files as read_recipe_and_step_files,
    with_step_files as with_step_files,
)
