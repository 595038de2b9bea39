"""The page's words. Each file here gives a screen's, as `key = ["English", "Chinese"]`."""

from flask import request

from station.web.shared.access import context, cookie_name
from station.web.vocabulary import LANGUAGES, said


def language() -> str:
    chosen = request.cookies.get(cookie_name(context(), "language"), "")
    return chosen if chosen in LANGUAGES else context().config.web.language


def t(key: str, /, **values: object) -> str:
    return said(language(), key, **values)
