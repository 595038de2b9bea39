"""Converts a region to and from the editor's form. The form holds text, so a wrong entry can be shown again."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import Any

from station.domain import OperationError
from station.operations.recipes import editable_values
from station.recipe import STEP_KINDS, Region
from station.vision.defects import Rule
from station.vision.geometry import Shape
from station.vision.steps import Step, StepEffect

RegionTexts = dict[str, Any]

_LISTS = ("steps", "zones", "rules")
_FIELD = re.compile(r"threshold|doubt|(gates|anomaly)\.[a-z_]+|(steps|zones|rules)\.[0-9]{1,3}\.[a-z_0-9]+")
_TEXT_FIELDS = ("step", "class", "verdict", "zone", "name")
_BEFORE_CROP = (StepEffect.CHECK, StepEffect.LOCATE, StepEffect.CROP)


def texts_of_region(region: Region) -> RegionTexts:
    values = editable_values(region)
    values["zones"] = [{"name": name, **shape} for name, shape in values["zones"].items()]
    texts = {name: [_texts(item) for item in values[name]] for name in _LISTS}
    limits = {"gates": _texts(values["gates"]), "anomaly": _texts(values["anomaly"] or {})}
    return _texts({name: values[name] for name in ("threshold", "doubt")}) | texts | limits


def texts_from_form(form: Mapping[str, str]) -> RegionTexts:
    texts: RegionTexts = {"threshold": "", "doubt": "", "gates": {}, "anomaly": {}, **{name: {} for name in _LISTS}}
    for name in filter(_FIELD.fullmatch, form):
        *parents, last = name.split(".")
        node = texts
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = form[name]
    return texts | {name: [texts[name][at] for at in sorted(texts[name], key=int)] for name in _LISTS}


def region_values(texts: RegionTexts) -> dict[str, Any]:
    """Convert the texts to values. A text that is not a number stays text, and the recipe's validation reports it."""
    steps, zones, rules = ([_values(item) for item in texts[name]] for name in _LISTS)
    by_name = {zone.pop("name", None) or "": zone for zone in zones}
    if len(by_name) < len(zones):
        raise OperationError("recipe_invalid", "zones: two zones have the same name")
    limits = {name: _values(texts[name]) for name in ("gates", "anomaly")}
    scores = _values({name: texts[name] for name in ("threshold", "doubt")})
    return {"steps": steps, "zones": by_name, "rules": rules, **limits, **scores}


def crop_position(texts: RegionTexts) -> int:
    """Give the place for a new crop: after the steps that find the region, so that the image checks see the crop."""
    return max((at for at, step in enumerate(texts["steps"], 1) if _effect(step) in _BEFORE_CROP), default=0)


def is_removable(item: Mapping[str, str]) -> bool:
    """The editor removes only what it can also add: a rule, a zone, a crop or an ignored area."""
    return _effect(item) in (None, StepEffect.CROP, StepEffect.IGNORE)


def step_choices(item: Mapping[str, str], key: str) -> list[str]:
    """The words that a step's key takes. The list is empty for any other key."""
    return list(_key_schema(item, key).get("enum", ()))


def takes_several(item: Mapping[str, str], key: str) -> bool:
    """Whether the key takes a list of numbers."""
    return key in Shape.model_fields or _key_schema(item, key).get("type") == "array"


def _effect(item: Mapping[str, str]) -> StepEffect | None:
    return kind.effect if (kind := STEP_KINDS.get(item.get("step", ""))) else None


def _key_schema(item: Mapping[str, str], key: str) -> dict[str, Any]:
    """The JSON schema of a step's key, without the choice of leaving it empty."""
    schema = _key_schemas(kind).get(key, {}) if (kind := STEP_KINDS.get(item.get("step", ""))) else {}
    return dict(schema.get("anyOf", [schema])[0])


@cache
def _key_schemas(kind: type[Step]) -> dict[str, Any]:
    return dict(kind.model_json_schema()["properties"])


def apply_button(texts: RegionTexts, button: str) -> None:
    """Add or remove an item. The button for a new shape carries the size of the image that the shape will be in."""
    match button.split():
        case ["remove", name, at] if name in _LISTS and at in map(str, range(len(texts[name]))):
            del texts[name][int(at)]
        case ["rule", *kind]:
            rule = Rule.model_validate({"class": "new", "verdict": "reject"}).model_dump(mode="json")
            texts["rules"].append(_texts(rule) | {"class": " ".join(kind)})
        case [what, across, down] if re.fullmatch("[0-9]{1,5} [0-9]{1,5}", f"{across} {down}"):
            _add_shape(texts, what, int(across), int(down))


def _add_shape(texts: RegionTexts, what: str, width: int, height: int) -> None:
    middle = {"rectangle": [3 * width // 8, 3 * height // 8, max(1, width // 4), max(1, height // 4)]}
    if what == "crop":
        whole = {"step": "rectangle", "x": 0, "y": 0, "width": width, "height": height}
        texts["steps"].insert(crop_position(texts), _texts(whole))
    elif what == "ignore":
        texts["steps"].append(_texts({"step": "ignore", **middle}))
    elif what == "zone":
        taken = {zone.get("name") for zone in texts["zones"]}
        name = next(name for number in range(1, len(taken) + 2) if (name := f"zone-{number}") not in taken)
        texts["zones"].append(_texts({"name": name, **middle}))


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    """Convert values to texts. Leave out the shapes that are not used, and the model, which cannot be edited here."""
    hidden = {"model", *(form for form in ("rectangle", "circle", "polygon") if values.get(form) is None)}
    return {name: _text(value) for name, value in values.items() if name not in hidden}


def _text(value: object) -> str:
    if isinstance(value, list):
        return ("; " if isinstance(value[0], list) else ", ").join(map(_text, value))
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _values(texts: Mapping[str, str]) -> dict[str, Any]:
    return {name: _value(texts, name, text.strip()) if text.strip() else None for name, text in texts.items()}


def _value(item: Mapping[str, str], name: str, text: str) -> object:
    if name in _TEXT_FIELDS or _key_schema(item, name).get("type") == "string":
        return text
    text = unicodedata.normalize("NFKC", text).replace("\N{IDEOGRAPHIC FULL STOP}", ".")
    if name == "polygon":
        return [_numbers(corner) for corner in text.split(";") if corner.strip()]
    if takes_several(item, name):
        return _numbers(text)
    # 0,5 can only be a decimal comma, but 1,500 may be either.
    return _number(text if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text) else text.replace(",", "."))


def _numbers(text: str) -> list[object]:
    return [_number(word) for word in text.replace(",", " ").split()]


def _number(text: str) -> object:
    return float(text) if re.fullmatch(r"[-+]?([0-9]{1,15}\.?[0-9]*|\.[0-9]+)(e-?[0-9]{1,2})?", text) else text
