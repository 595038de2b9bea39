"""Translates texts into the language of the browser that is asking. Templates have these functions too."""

from flask import request

from station.web.shared.access import context, cookie_name
from station.web.translations.translator import LANGUAGES, Translator


def current_language() -> str:
    chosen = request.cookies.get(cookie_name(context(), "language"), "")
    return chosen if chosen in LANGUAGES else context().config.web.language


def translator() -> Translator:
    return Translator(current_language())


def _(message: str, /, **values: object) -> str:
    return translator().gettext(message, **values)


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    return translator().ngettext(singular, plural, count, **values)


def label(group: str, code: str, /, **values: object) -> str:
    return translator().label(group, code, **values)
