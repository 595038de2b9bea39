"""The OPC UA methods: what each does, and who may call it. They wait for the line or the disk, so they use threads."""

import logging
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from types import SimpleNamespace

from asyncua import ua
from asyncua.common.utils import ServiceError

from station.config import StationContext
from station.domain import Actor, InputError, OperationError
from station.operations.production import end_job, hold_line, reset_line, resume_line, start_job, use_recipe
from station.operations.recipes import list_recipes, recipe_file
from station.operations.users import logged_in_user, user_named
from station.plant.opcua import results, specification as spec
from station.plant.opcua.nodes import make_structure, node_id, type_id, variant
from station.store.audit import Role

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
"""Clients' programs depend on these numbers. The specification leaves negative numbers to the application."""

_EVERY_READER = ()
_PRODUCTION_ROLES, _HOLD_ROLES = (Role.OPERATOR, Role.ENGINEER), (Role.MAINTENANCE,)

Arguments = SimpleNamespace
Outputs = dict[str, object]


def _list_recipes(context: StationContext, _actor: Actor, arguments: Arguments) -> Outputs:
    _refuse_filters(arguments.ProductId)
    pattern = arguments.ExternalId.Id.replace("[", "[[]") or "*"
    prepared = {0: False, 1: True}.get(arguments.IsPrepared)
    found = [
        results.recipe_id(entry.name, entry.loaded_recipe.version if entry.loaded_recipe else None)
        for entry in list_recipes(context)
        if fnmatchcase(entry.name, pattern) and prepared in (None, entry.active)
    ]
    return _page_outputs("RecipeList", found[arguments.StartIndex :], arguments)


def _prepare_recipe(context: StationContext, actor: Actor, arguments: Arguments) -> Outputs:
    active = use_recipe(context, actor, _named_recipe(context, arguments).Id).recipe
    return {"InternalIdOut": results.recipe_id(active.name, active.version), "IsCompleted": True}


def _unprepare_recipe(context: StationContext, _actor: Actor, arguments: Arguments) -> Outputs:
    """Only the active recipe is ever prepared, and the line is never without one."""
    wanted = _named_recipe(context, arguments)
    if any(entry.active and entry.name == wanted.Id for entry in list_recipes(context)):
        raise OperationError("recipe_active", f"recipe {wanted.Id} is active until another is prepared")
    return {"InternalIdOut": results.recipe_id(wanted.Id, wanted.Version or None)}


def _named_recipe(context: StationContext, arguments: Arguments) -> SimpleNamespace:
    wanted: SimpleNamespace = arguments.ExternalId if arguments.ExternalId.Id else arguments.InternalIdIn
    recipe_file(context, wanted.Id)
    if wanted.Version:
        stored = [(entry.name, entry.loaded_recipe.version) for entry in list_recipes(context) if entry.loaded_recipe]
        if (wanted.Id, wanted.Version) not in stored:
            raise OperationError("no_such_recipe", f"recipe {wanted.Id} is not at version {wanted.Version!r}")
    return wanted


def _start_job(context: StationContext, actor: Actor, arguments: Arguments) -> Outputs:
    if arguments.Parameters not in ([], ["master"]) or arguments.ProductId.Id:
        raise OperationError("bad_request", "a job names its recipe, not a product, and its only parameter is 'master'")
    recipe = {"recipe": arguments.RecipeId.Id or None, "recipe_version": arguments.RecipeId.Version or None}
    key = start_job(
        context, actor, arguments.PartId.Id, meas_id=arguments.MeasId.Id, master=bool(arguments.Parameters), **recipe
    )
    return {"JobId": make_structure("JobIdDataType", Id=key)}


def _end_job(context: StationContext, actor: Actor, _arguments: Arguments, *, abort: bool) -> Outputs:
    end_job(context, actor, abort=abort)
    return {}


def _halt(context: StationContext, actor: Actor, _arguments: Arguments) -> Outputs:
    hold_line(context, actor)
    return {}


def _reset(context: StationContext, actor: Actor, _arguments: Arguments) -> Outputs:
    """Also ends the caller's own hold, if they still have the role. Another person may be working at the camera."""
    if reset_line(context, actor).held_by == actor.name and user_named(context, actor.name).role in _HOLD_ROLES:
        resume_line(context, actor)
    return {}


def _get_result(context: StationContext, _actor: Actor, arguments: Arguments) -> Outputs:
    return {"Result": make_structure("ResultDataType", **results.result_by_id(context, arguments.ResultId.Id))}


def _get_components(context: StationContext, _actor: Actor, arguments: Arguments) -> Outputs:
    return results.result_by_id(context, arguments.ResultId.Id)


def _list_results(context: StationContext, _actor: Actor, arguments: Arguments) -> Outputs:
    _refuse_filters(arguments.ProductId, arguments.ExternalConfigurationId, arguments.InternalConfigurationId)
    named = [(each.Id, each.Version) for each in (arguments.ExternalRecipeId, arguments.InternalRecipeId) if each.Id]
    wanted = results.ResultFilter(
        arguments.PartId.Id, arguments.JobId.Id, arguments.MeasId.Id, arguments.ResultState, named
    )
    found = results.matching_results(context, wanted, arguments.StartIndex, _page_size(arguments) + 1)
    return _page_outputs("ResultList", [make_structure("ResultDataType", **fields) for fields in found], arguments)


# Each method's function, and the roles that may call it.
_HANDLERS: dict[str, tuple[Callable[[StationContext, Actor, Arguments], Outputs], Sequence[Role]]] = {
    "GetRecipeListFiltered": (_list_recipes, _EVERY_READER),
    "GetResultById": (_get_result, _EVERY_READER),
    "GetResultComponentsById": (_get_components, _EVERY_READER),
    "GetResultListFiltered": (_list_results, _EVERY_READER),
    "PrepareRecipe": (_prepare_recipe, _PRODUCTION_ROLES),
    "UnprepareRecipe": (_unprepare_recipe, _PRODUCTION_ROLES),
    "StartSingleJob": (_start_job, _PRODUCTION_ROLES),
    "Stop": (partial(_end_job, abort=False), _PRODUCTION_ROLES),
    "Abort": (partial(_end_job, abort=True), _PRODUCTION_ROLES),
    "Halt": (_halt, _HOLD_ROLES),
    "Reset": (_reset, tuple(Role)),
}
_NAMES = {
    (node_id(method.owner), node_id(identifier)): name
    for name, method in spec.METHODS.items()
    for identifier in (name, method.number)
}


def call_method(context: StationContext, login: str | None, request: ua.CallMethodRequest) -> ua.CallMethodResult:
    if (name := _NAMES.get((request.ObjectId, request.MethodId))) is None:
        return _failed(ua.StatusCodes.BadMethodInvalid)
    method, (run, roles), user = spec.METHODS[name], _HANDLERS[name], logged_in_user(context, login) if login else None
    if (login and not user) or (roles and not (user and user.role in roles)):
        return _failed(ua.StatusCodes.BadUserAccessDenied)
    actor = Actor(user.name if user else "anonymous", "opcua")
    try:
        outputs = run(context, actor, _read_arguments(method, request.InputArguments or []))
    except ServiceError as error:
        return _failed(error.code)
    except InputError as error:
        if roles:
            log.warning("OPC UA: %s by %s was refused: %s", name, actor.name, error)
        outputs = {"Error": ERRORS.get(getattr(error, "code", ""), OTHER_ERROR)}
    except Exception:
        log.exception("OPC UA: %s failed", name)
        return _failed(ua.StatusCodes.BadInternalError)
    return ua.CallMethodResult(OutputArguments=[variant(field, outputs.get(field.name)) for field in method.outputs])


def _read_arguments(method: spec.MethodSpec, arguments: Sequence[ua.Variant]) -> Arguments:
    if len(arguments) != len(method.inputs):
        too_few = len(arguments) < len(method.inputs)
        raise ServiceError(ua.StatusCodes.BadArgumentsMissing if too_few else ua.StatusCodes.BadTooManyArguments)
    pairs = zip(method.inputs, arguments, strict=True)
    return Arguments(**{field.name: _read_value(field, each.Value) for field, each in pairs})


def _read_value(field: spec.FieldSpec, value: object) -> object:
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
    """Ignoring a filter would give results that the client did not ask for."""
    if any(each.Id for each in filters):
        raise OperationError("bad_request", "the station keeps no product or configuration IDs")


def _page_size(arguments: Arguments) -> int:
    return int(min(arguments.MaxResults or MAX_LIST, MAX_LIST))


def _page_outputs(name: str, found: Sequence[object], arguments: Arguments) -> Outputs:
    page = found[: _page_size(arguments)]
    return {name: page, "ResultCount": len(page), "IsComplete": len(page) == len(found)}


def _failed(code: int) -> ua.CallMethodResult:
    return ua.CallMethodResult(ua.StatusCode(ua.UInt32(code)))
