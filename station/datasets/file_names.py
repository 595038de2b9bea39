"""Interprets the names of files and folders, such as `masks`, `train` or `lot7`."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from station.datasets.class_names import words_of

_LABELS = re.compile(
    "labels?|annotations?|anns?|annot|masks?|gts?|gtfine|gtcoarse|truths?|segmentation(class)?"
    "|标注|标签|標註|標籤|掩码|掩膜"
)
_IMAGES = re.compile(
    "images?|imgs?|jpegimages|imgsfine|leftimg8bit|rgb|photos?|pictures?|pics|originals?|frames|图片|图像|圖片|原图"
)
_OTHER = re.compile(
    "data|dataset|jsons?|xmls?|txts?|jpe?gs?|png|bmp|dir|raw|all|obj|default|(un)?label+ed|unsorted|unknown|数据集?"
    "|labelme|labelimg|yolo|voc|coco"
)
_SPLIT_WORD = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:set)?\d*")
_CHINESE_SPLITS = {"训练集": "train", "验证集": "val", "测试集": "test"}
_NUMBERED_CLASS = re.compile(r"(class|type|defect|grade|cat|category)[-_ ]?\d+", re.IGNORECASE)
_BATCH = re.compile(
    "[a-z]|lots?|batch(es)?|charge|parts?|samples?|serial|sn|days?|week|shift|run|line|machine|cavity|cam|camera|view"
    "|front|back|top|bottom|side|left|right|early|late|morning|afternoon|evening|night|today|yesterday|old|new"
    "|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|(jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?"
    "|aug(ust)?|sep|(sept|nov|dec)(ember)?|oct(ober)?|(周|星期).|[早中晚白夜]班|批次.?"
)
SPLITS = frozenset(_CHINESE_SPLITS.values())


def name_key(name: object) -> str:
    """Returns a key under which names are equal if they differ only in letter case or in how Unicode writes them.

    Windows ignores case, macOS stores accents apart from their letters, and Chinese keyboards type full-width letters.
    """
    return unicodedata.normalize("NFKC", str(name)).casefold()


def is_label_folder(folders: Sequence[str]) -> bool:
    """The innermost folder whose name mentions labels or images decides."""
    for words in map(_words, reversed(folders)):
        if any(map(_LABELS.fullmatch, words)):
            return True
        if any(map(_IMAGES.fullmatch, words)):
            return False
    return False


@lru_cache(4096)
def folder_key(folder: str) -> str:
    """Returns the name without the words that only tell the kind of file, and with one spelling for each split."""
    kinds = (_LABELS, _IMAGES, _OTHER)
    rest = "_".join(word for word in _words(folder) if not any(kind.fullmatch(word) for kind in kinds))
    return split_of(rest) or rest


def is_mask_word(word: str) -> bool:
    """Whether a word of a file's name says that the file is a mask, as `mask2` and `gt` do."""
    return bool(_LABELS.fullmatch(bare := word.rstrip("0123456789"))) or bare in ("seg", "labelids", "labeltrainids")


def name_words(stem: str) -> tuple[str, ...]:
    """Returns the words of a file's name, without those that only say whether it is an image or a mask."""
    return tuple(word for word in words_of(stem) if not is_mask_word(word) and not _IMAGES.fullmatch(word))


def may_name_class_or_part(folder: str) -> bool:
    return folder_key(folder) not in ("", *SPLITS)


def is_numbered(folder: str) -> bool:
    return bool(re.search(r"\d", folder)) and not _NUMBERED_CLASS.fullmatch(folder)


def is_batch(folder: str) -> bool:
    """Whether its words say that it is a day, a lot, a part or a view, as `monday`, `lot_b` and `2024-05-01` do."""
    return all(map(_BATCH.fullmatch, re.findall(r"[^\W\d]+", folder_key(folder).replace("_", " "))))


def split_of(word: str) -> str | None:
    return match[1] if (match := _SPLIT_WORD.fullmatch(word)) else _CHINESE_SPLITS.get(word)


@lru_cache(4096)
def _words(folder: str) -> list[str]:
    return words_of(re.sub(r"(?i)ground\W?_?truth", "gt", folder))
