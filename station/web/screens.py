"""The page's screens, in the order of their buttons. One without a view named `index` has no button."""

from station.web import line, recipes

SCREENS = (
    line.screen,
    recipes.screen,
)
