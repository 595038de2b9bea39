"""Translates texts with gettext. It needs no Flask, so the commands use it for their reports too."""

from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path
from typing import get_args

from station.config import Language
from station.domain import Reason
from station.web.translations.audit_labels import AUDIT_LABELS
from station.web.translations.error_messages import ERROR_MESSAGES
from station.web.translations.labels import LABELS
from station.web.translations.markers import CONTEXT_SEPARATOR, NC_
from station.web.translations.report_labels import REPORT_LABELS

LANGUAGES: tuple[str, ...] = get_args(Language)
SOURCE_LANGUAGE = "en"
LABELS_BY_GROUP: dict[str, dict[str, str]] = {
    **LABELS,
    **AUDIT_LABELS,
    **REPORT_LABELS,
    "error": ERROR_MESSAGES,
    "reason": {reason.slug: NC_(reason.slug, reason.meaning) for reason in Reason},
    "remedy": {reason.slug: NC_(reason.slug, reason.remedy) for reason in Reason},
}


class Translator:
    """Gives texts in one language, with their `{placeholders}` filled in.

    Every result is plain text and never markup, so a template escapes it together with the values in it.
    """

    def __init__(self, language: str) -> None:
        self._catalogue = _load_catalogue(language)

    def gettext(self, message: str, /, **values: object) -> str:
        return self._catalogue.gettext(message).rpartition(CONTEXT_SEPARATOR)[2].format(**values)

    def ngettext(self, singular: str, plural: str, count: int, /, **values: object) -> str:
        return self._catalogue.ngettext(singular, plural, count).format(count=count, **values)

    def label(self, group: str, code: str, /, **values: object) -> str:
        """Give the text for a code. An unknown code is shown as it is, which helps more than an error page."""
        message = LABELS_BY_GROUP[group].get(code)
        return code if message is None else self.gettext(message, **values)

    def report_text(self, key: str, /, **values: object) -> str:
        """Give the text for a report's key, which is a group and a code: `reports.by_shift`."""
        return self.label(*key.split(".", 1), **values)


def catalogue_file(language: str) -> Path:
    return Path(__file__).with_name(f"{language}.po")


@cache
def _load_catalogue(language: str) -> NullTranslations:
    """Compile the .po file in memory. That is quick, and there is then no .mo file that could be out of date."""
    if language == SOURCE_LANGUAGE:
        return NullTranslations()
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    with catalogue_file(language).open("rb") as file:
        write_mo(compiled := BytesIO(), read_po(file))
    return GNUTranslations(BytesIO(compiled.getvalue()))
