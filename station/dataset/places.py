"""What a folder's name says about the files in it."""

import re
from functools import lru_cache

from station.dataset.names import words_of

_LABELS = (
    "labels?|annotations?|ann|anns|annot|masks?|gt|groundtruths?|segmentation(class)?|标注|标签|標註|標籤|掩码|掩膜"
)
_IMAGES = "images?|imgs?|jpegimages|data|dataset|photos?|pictures?|pics|frames|图片|图像|圖片|原图"
_OTHER = "jsons?|xmls?|txts?|jpe?gs?|png|bmp|dir|raw|all|obj|default|(un)?label+ed|unsorted|unknown|数据集?"
_LABEL_WORD = re.compile(_LABELS)
_ROLE_WORD = re.compile(f"{_LABELS}|{_IMAGES}|{_OTHER}|ground|truths?")
_SPLIT_WORD = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:set)?\d*")
_CHINESE_SPLITS = {"训练集": "train", "验证集": "val", "测试集": "test"}
SPLITS = frozenset(_CHINESE_SPLITS.values())


@lru_cache(4096)
def holds_labels(folder: str) -> bool:
    words = words_of(folder)
    named = _LABEL_WORD.fullmatch("".join(words)) or any(_LABEL_WORD.fullmatch(word) for word in words)
    return bool(named) and meaning(folder) in ("", *SPLITS)


@lru_cache(4096)
def meaning(folder: str) -> str:
    """Nothing for a name such as `images` that only tells the kind of file, and one spelling for each split."""
    words = [word for word in words_of(folder) if not _ROLE_WORD.fullmatch(word)]
    if len(words) == 1 and (split := split_of(words[0])):
        return split
    return folder.lower() if words else ""


def split_of(word: str) -> str | None:
    return match[1] if (match := _SPLIT_WORD.fullmatch(word)) else _CHINESE_SPLITS.get(word)
