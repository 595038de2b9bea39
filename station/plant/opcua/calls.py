"""The methods: who may call each, and what it does. They wait for the line or the disk, so they run on threads."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from types import SimpleNamespace

from asyncua import ua
from asyncua.common.utils import ServiceError

from station.config.station_file import StationContext
from station.domain.errors import InputError, OperationError
from station.domain.status import Actor
from station.operations.production import line
from station.operations.recipes.recipe_list import list_recipes, recipe_file
from station.operations.users.accounts import user_named
from station.operations.users.logins import logged_in_user
from station.plant.opcua import results
from station.plant.opcua import specification as spec
from station.plant.opcua.nodes import make_structure, node_id, type_id, variant
from station.store.audit.users import Role

log = logging.getLogger(__name__)

MAX_LIST = 100
MAX_TEXT = 200
ERRORS = {
    "bad_request": -2,
    "no_line": -3,
    "no_answer": -4,
    "busy": -5,
    "checking": -5,
    "capturing": -5,
    "armed": -10,
    "wired": -11,
    "not_ready": -12,
    "other_recipe": -13,
    "no_such_recipe": -20,
    "not_released": -21,
    "not_calibrated": -21,
    "recipe_unusable": -22,
    "recipe_active": -23,
    "no_such_part": -30,
    "search_too_wide": -31,
}
OTHER_ERROR = -1
"""Clients' programs hold these numbers. The specification leaves the negative ones to the application."""

_RUNNERS, _HOLDERS = (Role.OPERATOR, Role.ENGINEER), (Role.MAINTENANCE,)

Arguments = SimpleNamespace
Outputs = dict[str, object]


def _list_recipes(context: StationContext, _actor: Actor, given: Arguments) -> Outputs:
    _refuse_filters(given.ProductId)
    pattern, prepared = given.ExternalId.Id.replace("[", "[[]") or "*", {0: False, 1: True}.get(given.IsPrepared)
    found = [
        results.recipe_id(entry.name, entry.loaded_recipe.version if entry.loaded_recipe else None)
        for entry in list_recipes(context)
        if fnmatchcase(entry.name, pattern) and prepared in (None, entry.active)
    ]
    return _page("RecipeList", found[given.StartIndex :], given)


def _prepare_recipe(context: StationContext, actor: Actor, given: Arguments) -> Outputs:
    active = line.use_recipe(context, actor, _named_recipe(context, given).Id).recipe
    return {"InternalIdOut": results.recipe_id(active.name, active.version), "IsCompleted": True}


def _unprepare_recipe(context: StationContext, _actor: Actor, given: Arguments) -> Outputs:
    """Only the active recipe is ever prepared, and the line is never without one."""
    wanted = _named_recipe(context, given)
    if any(entry.active and entry.name == wanted.Id for entry in list_recipes(context)):
        raise OperationError("recipe_active", f"recipe {wanted.Id} is active until another is prepared")
    return {"InternalIdOut": results.recipe_id(wanted.Id, wanted.Version or None)}


def _named_recipe(context: StationContext, given: Arguments) -> SimpleNamespace:
    wanted: SimpleNamespace = given.ExternalId if given.ExternalId.Id else given.InternalIdIn
    recipe_file(context, wanted.Id)
    if wanted.Version:
        stored = [(entry.name, entry.loaded_recipe.version) for entry in list_recipes(context) if entry.loaded_recipe]
        if (wanted.Id, wanted.Version) not in stored:
            raise OperationError("no_such_recipe", f"recipe {wanted.Id} is not at version {wanted.Version!r}")
    return wanted


def _start_job(context: StationContext, actor: Actor, given: Arguments) -> Outputs:
    if given.Parameters not in ([], ["master"]) or given.ProductId.Id:
        raise OperationError("bad_request", "a job names its recipe, not a product, and its only parameter is 'master'")
    recipe = {"recipe": given.RecipeId.Id or None, "recipe_version": given.RecipeId.Version or None}
    key = line.start_job(
        context, actor, given.PartId.Id, meas_id=given.MeasId.Id, master=bool(given.Parameters), **recipe
    )
    return {"JobId": make_structure("JobIdDataType", Id=key)}


def _end_job(context: StationContext, actor: Actor, _given: Arguments, *, abort: bool) -> Outputs:
    line.end_job(context, actor, abort=abort)
    return {}


def _halt(context: StationContext, actor: Actor, _given: Arguments) -> Outputs:
    line.hold_line(context, actor)
    return {}


def _reset(context: StationContext, actor: Actor, _given: Arguments) -> Outputs:
    """Another's hold stays: they may be working at the camera. Nor may one who has lost the role lift their own."""
    if line.reset_line(context, actor).held_by == actor.name and user_named(context, actor.name).role in _HOLDERS:
        line.resume_line(context, actor)
    return {}


def _get_result(context: StationContext, _actor: Actor, given: Arguments) -> Outputs:
    return {"Result": make_structure("ResultDataType", **results.by_id(context, given.ResultId.Id))}


def _get_components(context: StationContext, _actor: Actor, given: Arguments) -> Outputs:
    return results.by_id(context, given.ResultId.Id)


def _list_results(context: StationContext, _actor: Actor, given: Arguments) -> Outputs:
    _refuse_filters(given.ProductId, given.ExternalConfigurationId, given.InternalConfigurationId)
    named = [(each.Id, each.Version) for each in (given.ExternalRecipeId, given.InternalRecipeId) if each.Id]
    wanted = results.ResultFilter(given.PartId.Id, given.JobId.Id, given.MeasId.Id, given.ResultState, named)
    found = results.matching(context, wanted, given.StartIndex, _size(given) + 1)
    return _page("ResultList", [make_structure("ResultDataType", **fields) for fields in found], given)


@dataclass(frozen=True)
class _MethodHandler:
    """Without `roles`, it is for whoever may read."""

    run: Callable[[StationContext, Actor, Arguments], Outputs]
    roles: Sequence[Role] = ()


_HANDLERS = {
    "GetRecipeListFiltered": _MethodHandler(_list_recipes),
    "GetResultById": _MethodHandler(_get_result),
    "GetResultComponentsById": _MethodHandler(_get_components),
    "GetResultListFiltered": _MethodHandler(_list_results),
    "PrepareRecipe": _MethodHandler(_prepare_recipe, _RUNNERS),
    "UnprepareRecipe": _MethodHandler(_unprepare_recipe, _RUNNERS),
    "StartSingleJob": _MethodHandler(_start_job, _RUNNERS),
    "Stop": _MethodHandler(partial(_end_job, abort=False), _RUNNERS),
    "Abort": _MethodHandler(partial(_end_job, abort=True), _RUNNERS),
    "Halt": _MethodHandler(_halt, _HOLDERS),
    "Reset": _MethodHandler(_reset, tuple(Role)),
}
_NAMES = {
    (node_id(method.owner), node_id(identifier)): name
    for name, method in spec.METHODS.items()
    for identifier in (name, method.number)
}


def call_method(context: StationContext, login: str | None, request: ua.CallMethodRequest) -> ua.CallMethodResult:
    if (name := _NAMES.get((request.ObjectId, request.MethodId))) is None:
        return _failed(ua.StatusCodes.BadMethodInvalid)
    method, offer, user = spec.METHODS[name], _HANDLERS[name], logged_in_user(context, login) if login else None
    if (login and not user) or (offer.roles and not (user and user.role in offer.roles)):
        return _failed(ua.StatusCodes.BadUserAccessDenied)
    actor = Actor(user.name if user else "anonymous", "opcua")
    try:
        outputs = offer.run(context, actor, _arguments(method, request.InputArguments or []))
    except ServiceError as error:
        return _failed(error.code)
    except InputError as error:
        if offer.roles:
            log.warning("OPC UA: %s by %s was refused: %s", name, actor.name, error)
        outputs = {"Error": ERRORS.get(getattr(error, "code", ""), OTHER_ERROR)}
    except Exception:
        log.exception("OPC UA: %s failed", name)
        return _failed(ua.StatusCodes.BadInternalError)
    return ua.CallMethodResult(OutputArguments=[variant(field, outputs.get(field.name)) for field in method.outputs])


def _arguments(method: spec.MethodSpec, given: Sequence[ua.Variant]) -> Arguments:
    if len(given) != len(method.inputs):
        too_few = len(given) < len(method.inputs)
        raise ServiceError(ua.StatusCodes.BadArgumentsMissing if too_few else ua.StatusCodes.BadTooManyArguments)
    return Arguments(
        **{field.name: _value(field, each.Value) for field, each in zip(method.inputs, given, strict=True)}
    )


def _value(field: spec.FieldSpec, value: object) -> object:
    """A null stands for the type's empty value."""
    if field.is_array:
        values = value if isinstance(value, list) else [] if value is None else [value]
        return [each.Value if isinstance(each, ua.Variant) else each for each in values]
    if value is None or value == ua.ExtensionObject():
        value = variant(field, None).Value
    if field.type == "String":
        return value
    if field.type not in spec.STRUCTURES:
        if isinstance(value, int) and (field.type != "UInt32" or 0 <= value < 2**32):
            return value
    elif getattr(value, "data_type", None) == type_id(field.type):
        return SimpleNamespace(Id=_trimmed(value, "Id"), Version=_trimmed(value, "Version"))
    raise ServiceError(ua.StatusCodes.BadInvalidArgument)


def _trimmed(structure: object, name: str) -> str:
    text = (getattr(structure, name, None) or "").strip()
    if len(text) > MAX_TEXT or not text.isprintable():
        raise OperationError("bad_request", f"an ID has at most {MAX_TEXT} characters, and no control character")
    return text


def _refuse_filters(*filters: SimpleNamespace) -> None:
    """Leaving a filter out would give what was not asked for."""
    if any(each.Id for each in filters):
        raise OperationError("bad_request", "the station keeps no product or configuration IDs")


def _size(given: Arguments) -> int:
    return int(min(given.MaxResults or MAX_LIST, MAX_LIST))


def _page(name: str, found: Sequence[object], given: Arguments) -> Outputs:
    page = found[: _size(given)]
    return {name: page, "ResultCount": len(page), "IsComplete": len(page) == len(found)}


def _failed(code: int) -> ua.CallMethodResult:
    return ua.CallMethodResult(ua.StatusCode(ua.UInt32(code)))
