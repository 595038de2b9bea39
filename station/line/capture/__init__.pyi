from .session import recipe_for_capture as recipe_for_capture
