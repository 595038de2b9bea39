"""The page's screens, in the order of their buttons. One without a view named `index` has no button."""

from station.web import audit, line, maintenance, parts, recipes, release, users

SCREENS = (
    line.screen,
    recipes.screen,
    release.screen,
    parts.screen,
    maintenance.screen,
    users.screen,
    audit.screen,
)
