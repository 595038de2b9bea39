"""The page's screens, in the order of their buttons. One without a view named `index` has no button."""

from station.web.screens import (
    audit,
    capture,
    editor,
    gauge,
    line,
    maintenance,
    masters,
    parts,
    recipes,
    release,
    reports,
    users,
)

SCREENS = (
    line.screen,
    recipes.screen,
    editor.screen,
    release.screen,
    parts.screen,
    reports.screen,
    gauge.screen,
    masters.screen,
    maintenance.screen,
    capture.screen,
    users.screen,
    audit.screen,
)
