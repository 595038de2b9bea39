"""Bring the translation catalogues up to date with the English in the templates and the code.

    python tools/update_translations.py

A new text gets an empty translation. A reworded text keeps its old translation, marked "fuzzy", and is shown in
English until somebody has checked it and removed that mark. Texts that are no longer used are removed.
"""

from io import BytesIO
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.pofile import read_po, write_po

from station.domain.reasons import Reason
from station.web.translations.translator import LANGUAGES, SOURCE_LANGUAGE, catalogue_file

WEB = Path(__file__).parents[1] / "station/web"
EXTRACTORS = [("**.py", "python"), ("**.html", "jinja2")]
KEYWORDS = DEFAULT_KEYWORDS | {"NC_": ((1, "c"), 2)}
TRANSLATED_LANGUAGES = [language for language in LANGUAGES if language != SOURCE_LANGUAGE]


def extract_messages() -> Catalog:
    template = Catalog()
    options = {"**.html": {"silent": "false"}}
    for _, _, message, _, context in extract_from_dir(WEB, EXTRACTORS, options, KEYWORDS):
        template.add(message, context=context)
    # The English of the reasons is in the fault table, which the line uses without gettext.
    for reason in Reason:
        for message in filter(None, (reason.meaning, reason.remedy)):
            template.add(message, context=reason.slug)
    return template


def read_catalogue(language: str) -> Catalog:
    return read_po(BytesIO(catalogue_file(language).read_bytes()), abort_invalid=True)


def main() -> None:
    for language in TRANSLATED_LANGUAGES:
        catalogue = read_catalogue(language)
        catalogue.update(extract_messages(), update_creation_date=False)
        for message in catalogue:
            message.flags -= {"python-format"}  # Babel takes "95% from" for such a format
            texts = message.string if message.pluralizable else [message.string]
            if message.id and (message.fuzzy or not all(texts)):
                print(f"{catalogue_file(language).name}: translate or check: {message.id}")
        with catalogue_file(language).open("wb") as file:
            write_po(file, catalogue, width=None, no_location=True, sort_output=True, ignore_obsolete=True)


if __name__ == "__main__":
    main()
