"""The words in each language. The commands' reports use them too, and need not wait for Flask."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import get_args

from station.config.web import Language
from station.domain.reasons import Reason

LANGUAGES: tuple[str, ...] = get_args(Language)
_FOLDER = Path(__file__).with_name("words")


def word_files() -> list[Path]:
    return sorted(file for file in _FOLDER.glob("*.toml") if len(file.suffixes) == 1)


@cache
def vocabulary() -> Mapping[str, list[str]]:
    words: dict[str, list[str]] = {}
    for file in word_files():
        for group, entries in tomllib.loads(file.read_text("utf-8")).items():
            words |= {f"{group}.{key}": texts for key, texts in entries.items()}
    return words | _reasons()


def _reasons() -> dict[str, list[str]]:
    """The English is the fault table's own."""
    chinese = tomllib.loads((_FOLDER / "reasons.zh.toml").read_text("utf-8"))
    words = {}
    for reason in Reason:
        meaning, remedy = chinese.get(reason.slug, (reason.meaning, reason.remedy))
        words[f"reason.{reason.slug}"] = [reason.meaning, meaning]
        words[f"remedy.{reason.slug}"] = [reason.remedy, remedy]
    return words


def said(tongue: str, key: str, /, **values: object) -> str:
    """A missing word shows its key: an operator is better served by that than by an error page."""
    texts = vocabulary().get(key)
    return texts[LANGUAGES.index(tongue)].format(**values) if texts else key
