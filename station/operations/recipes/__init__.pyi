from .editing import (
    RecipeDraft as RecipeDraft,
    RecipeFile as RecipeFile,
    earlier_version as earlier_version,
    edit_region as edit_region,
    editable_values as editable_values,
    open_recipe as open_recipe,
    region_in as region_in,
    regions_of as regions_of,
    replace_region as replace_region,
    require_unchanged as require_unchanged,
    restore_recipe as restore_recipe,
    save_recipe as save_recipe,
)
from .recipe_list import (
    RecipeEntry as RecipeEntry,
    list_library_recipes as list_library_recipes,
    list_recipes as list_recipes,
    recipe_file as recipe_file,
    recipe_names as recipe_names,
)
from .release import (
    MAX_REASON_LENGTH as MAX_REASON_LENGTH,
    apply_release_to_line as apply_release_to_line,
    approve_release as approve_release,
    load_release_candidate as load_release_candidate,
    read_release_images as read_release_images,
    release_recipe as release_recipe,
    releases_to_withdraw as releases_to_withdraw,
    remove_bad_parts as remove_bad_parts,
    require_valid_reason as require_valid_reason,
    review_release as review_release,
    withdraw_release as withdraw_release,
)
from .replay import RecordReplay as RecordReplay
from .trial import (
    RecipeTrial as RecipeTrial,
    trial_image_file as trial_image_file,
    trial_images as trial_images,
    trial_source as trial_source,
    try_recipe as try_recipe,
)
