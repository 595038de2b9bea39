"""Interprets the names that people give to their classes, such as `OK`, `NG` or `crack`."""

import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from station.vision import GOOD

IGNORE_LABEL = "__ignore__"
BACKGROUND = frozenset({"_background_", "__background__", "background"})
MAX_NAME = 100
_NAMES_OF_ZERO = BACKGROUND | {"bg", "none", "void", "unlabeled", "unlabelled", "背景"}

_DEFECT_WORD = re.compile(
    "(burr|chip|crack|damage|defect|dent|error|fault|flaw|hole|pit|pore|rust|scratch|stain)(e?s|e?d)?"
)
_THINGS = "(品|件|样本|樣本|[图圖][片像]?|照片)?"
_GOOD = re.compile(
    r"(good|ok)\d*|okay|free|normal|pass|passed|accept(ed|able)?|conforming|flawless|gut|io|no(n|t)?defect(s|ive)?"
    f"|{_DEFECT_WORD.pattern}free|(良|良好|好|合格|正常|ok|无缺陷|無缺陷|无瑕疵|無瑕疵){_THINGS}"
)
_BAD = re.compile(
    "bad|ng|ko|nok|nio|no[nt]?(ok|good|conforming|accepted)|def|defects?|defective|fail|failed|faulty|rejects?|rejected"
    "|unacceptable|scrap|schlecht|abnormal|anomal(y|ous)"
    f"|(不良|不合格|异常|異常|有?缺陷|有?瑕疵|坏|次|ng){_THINGS}"
)
# Words that can stand beside a verdict without changing it, as in ok_front or good_parts.
_NEUTRAL_WORD = re.compile(
    r"\d*|front|back|top|bottom|side|left|right|parts?|samples?|images?|imgs?|only|train|test|val"
)


def class_name(text: str) -> str:
    """Returns the label of a whole image. Every name for a good part gives `good`."""
    return GOOD if means_good(name := mark_name(text)) else name


def mark_name(text: str) -> str:
    """Returns the class of a marked defect, in lower case and with underscores for spaces."""
    name = "_".join(unicodedata.normalize("NFC", text).lower().split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise ValueError(f"the label {reprlib.repr(text)} is not a name of 1 to {MAX_NAME} printable characters")
    return name


def means_good(name: str) -> bool:
    return bool(_GOOD.fullmatch(_core_words(name)))


def means_no_defect(mark: str) -> bool:
    """Accepts only the bare word, because someone drew this mark: `pass 2` may be a weld's second pass."""
    bare = "".join(words_of(mark))
    return mark in BACKGROUND or (bare.isalpha() and bare == _core_words(mark) and means_good(mark))


def may_name_background(name: str) -> bool:
    """Whether a list of classes may give this name to the mask value 0."""
    return means_good(name) or name.strip().lower() in _NAMES_OF_ZERO


def has_defect_word(name: str) -> bool:
    """Whether it holds the word for a common defect, as `crack2` does."""
    return any(map(_DEFECT_WORD.fullmatch, re.findall("[a-z]+", name.lower())))


def means_defective(name: str) -> bool:
    """Whether it says that a part is defective without saying how."""
    return bool(_BAD.fullmatch(_core_words(name)))


def is_verdict(name: str) -> bool:
    return means_good(name) or means_defective(name)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower())


@lru_cache(4096)
def _core_words(name: str) -> str:
    signs = "".join(sign for sign in "?!" if sign in name)
    return "".join(word for word in words_of(name) if not _NEUTRAL_WORD.fullmatch(word)) + signs


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Maps each name to the most common name that differs from it only in spaces or full-width letters."""
    counts = Counter(names)
    chosen: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], len(name), name))
    return {name: chosen.setdefault(unicodedata.normalize("NFKC", name).replace("_", ""), name) for name in ranked}
