"""The line's state, as the specification's two state machines."""

from datetime import UTC
from typing import Any

from asyncua import Server, ua

from station.domain import LineStatus, StationState
from station.plant.opcua import specification as spec
from station.plant.opcua.nodes import node_id
from station.plant.opcua.results import recipe_id

_NOT_OPERATIONAL = {
    StationState.FAULT: "Error",
    StationState.STOPPED: "Error",
    StationState.HELD: "Halted",
    StationState.CALIBRATING: "Halted",
}


def states_of(status: LineStatus | None) -> tuple[str, str | None]:
    """The automatic mode has a state only while the vision system is operational."""
    if status is None:
        return "Preoperational", None
    if status.state in _NOT_OPERATIONAL:
        return _NOT_OPERATIONAL[status.state], None
    if status.job_running:
        return "Operational", "SingleExecution"
    if status.state not in (StationState.READY, StationState.UNARMED, StationState.CAPTURING):
        return "Operational", "Initialized"
    return "Operational", "ContinuousExecution" if status.armed else "Ready"


async def publish_state(server: Server, status: LineStatus | None) -> None:
    values = _own_values(status)
    for machine, state in zip(spec.STATES, states_of(status), strict=True):
        values |= _machine_values(machine, state)
    for name, value in values.items():
        shown = server.read_attribute_value(node_id(name))
        if (shown.StatusCode, shown.Value) != (value.StatusCode, value.Value):
            value.SourceTimestamp = ua.DateTime.now(UTC)
            await server.write_attribute_value(node_id(name), value)


def _own_values(status: LineStatus | None) -> dict[str, ua.DataValue]:
    if status is None:
        unknown = ("Fault", "FaultDetail", "Recipe")
        return {"State": _good("down"), **{name: _bad(ua.StatusCodes.BadNoCommunication) for name in unknown}}
    return {
        "State": _good(status.state.name.lower()),
        "Fault": _good(int(status.fault or 0), ua.VariantType.Int32),
        "FaultDetail": _good(status.fault_detail),
        "Recipe": _good(recipe_id(status.recipe.name, status.recipe.version), ua.VariantType.ExtensionObject),
    }


def _machine_values(machine: str, state: str | None) -> dict[str, ua.DataValue]:
    names = [f"{machine}.CurrentState{ending}" for ending in ("", ".Id", ".Number")]
    if state is None:
        return {name: _bad(ua.StatusCodes.BadStateNotActive) for name in names}
    node, number = spec.STATES[machine][state]
    values = _good(ua.LocalizedText(state)), _good(node_id(node)), _good(number, ua.VariantType.UInt32)
    return dict(zip(names, values, strict=True))


def _good(value: object, kind: Any = None) -> ua.DataValue:
    return ua.DataValue(ua.Variant(value, kind))


def _bad(code: int) -> ua.DataValue:
    return ua.DataValue(StatusCode=ua.StatusCode(ua.UInt32(code)))
