"""The address space, built from the specification's tables."""

from typing import Any

from asyncua import Node, Server, ua
from asyncua.common import structures104

from station.plant.opcua import specification as spec
from station.plant.opcua.specification import FieldSpec

OWN, VISION = 1, 2
"""Namespace indexes. They are fixed, because asyncua keeps structures by NodeId for the whole process."""
STATION_VARIABLES = {"State": "String", "Fault": "Int32", "FaultDetail": "String", "Recipe": "RecipeIdInternalDataType"}

_TYPES = {
    **{name: number for name, (number, _) in spec.ALIASES.items()},
    **{name: structure.number for name, structure in spec.STRUCTURES.items()},
    spec.TRI_STATE[0]: spec.TRI_STATE[1],
}
_BUILT_IN = {
    **{name: base for name, (_, base) in spec.ALIASES.items()},
    **dict.fromkeys(spec.STRUCTURES, "ExtensionObject"),
    **{spec.TRI_STATE[0]: "Int32", "UtcTime": "DateTime", "BaseDataType": "Variant"},
}


def node_id(identifier: int | str) -> ua.NodeId:
    """Takes a node's number in the specification, or the name of one of the station's own nodes."""
    text = f"ns={VISION};i={identifier}" if isinstance(identifier, int) else f"ns={OWN};s={identifier}"
    return ua.NodeId.from_string(text)


def type_id(name: str) -> ua.NodeId:
    return node_id(_TYPES[name]) if name in _TYPES else ua.NodeId(getattr(ua.ObjectIds, name))


def make_structure(structure: str, **fields: object) -> Any:
    return ua.get_type(type_id(structure))(**fields)


def variant(field: FieldSpec, value: Any) -> ua.Variant:
    """Wraps a value for a field. None gives the empty value of the field's type."""
    kind = ua.VariantType[_BUILT_IN.get(field.type, field.type)]
    if field.is_array:
        return ua.Variant(value or [], kind, is_array=True)
    if value is None:
        value = make_structure(field.type) if field.type in spec.STRUCTURES else ua.get_default_value(kind)
    return ua.Variant(value, kind)


async def build_address_space(server: Server) -> None:
    assert await server.register_namespace(spec.URI) == VISION
    await _add_data_types(server)
    for name in spec.OBJECTS:
        await _add_object(server, name)
    for name, method in spec.METHODS.items():
        await _add_method(server.get_node(node_id(spec.OBJECTS[method.owner][2])), method.number, name)
        await _add_method(server.get_node(node_id(method.owner)), name, name)
    for machine in spec.STATES:
        await _add_states(server, machine)
    system = server.get_node(node_id("VisionSystem"))
    for name, kind in STATION_VARIABLES.items():
        await _add_variable(system, name, ua.QualifiedName(name, OWN), kind, "BaseDataVariableType")
    await _add_event(server, system)


async def _add_data_types(server: Server) -> None:
    for name, (number, base) in spec.ALIASES.items():
        await server.get_node(type_id(base)).add_data_type(node_id(number), _vision_name(name))
        ua.register_basetype(name, node_id(number), getattr(ua, base))
    name, number, values = spec.TRI_STATE
    node = await server.nodes.enum_data_type.add_data_type(node_id(number), _vision_name(name))
    fields = [ua.EnumField(ua.Int64(n), ua.LocalizedText(text), Name=ua.String(text)) for n, text in enumerate(values)]
    await node.write_data_type_definition(ua.EnumDefinition(fields))
    for name, structure in spec.STRUCTURES.items():
        await _add_structure(server, name, structure)


async def _add_structure(server: Server, name: str, structure: spec.StructureSpec) -> None:
    definition = ua.StructureDefinition(node_id(structure.encoding), type_id(structure.base))
    if any(field.is_optional for field in structure.fields):
        definition.StructureType = ua.StructureType.StructureWithOptionalFields
    for field in structure.fields:
        definition.Fields.append(ua.StructureField(**_field_attributes(field, IsOptional=field.is_optional)))
    node = await server.get_node(definition.BaseDataType).add_data_type(type_id(name), _vision_name(name))
    await node.write_data_type_definition(definition)
    binary = ua.QualifiedName("Default Binary")
    await _add(node, structure.encoding, binary, ua.ObjectAttributes(), "DataTypeEncodingType", "HasEncoding")
    made = structures104.make_structure(node.nodeid, name, definition)[name]
    ua.register_extension_object(name, definition.DefaultEncodingId, made, node.nodeid)


async def _add_object(server: Server, name: str) -> None:
    parent, type_name, number, base = spec.OBJECTS[name]
    await server.get_node(type_id(base)).add_object_type(node_id(number), _vision_name(type_name))
    if parent:
        await _add(server.get_node(node_id(parent)), name, _vision_name(name), ua.ObjectAttributes(), node_id(number))
    else:
        own = ua.QualifiedName(name, OWN)
        await _add(server.nodes.objects, name, own, ua.ObjectAttributes(), node_id(number), "Organizes")


async def _add_method(parent: Node, identifier: int | str, name: str) -> None:
    method = spec.METHODS[name]
    attributes: Any = ua.MethodAttributes()
    attributes.Executable = attributes.UserExecutable = True
    node = await _add(parent, identifier, _vision_name(name), attributes, ua.NodeId())
    for title, fields in (("InputArguments", method.inputs), ("OutputArguments", method.outputs)):
        arguments = [ua.Argument(**_field_attributes(field)) for field in fields]
        child = await _add_variable(node, f"{identifier}.{title}", ua.QualifiedName(title), "Argument", is_array=True)
        await child.write_value(arguments, ua.VariantType.ExtensionObject)


async def _add_states(server: Server, machine: str) -> None:
    kind = server.get_node(node_id(spec.OBJECTS[machine][2]))
    for name, (node_number, number) in spec.STATES[machine].items():
        state = await _add(kind, node_number, _vision_name(name), ua.ObjectAttributes(), "StateType")
        node = await _add_variable(state, f"{name}.StateNumber", ua.QualifiedName("StateNumber"), "UInt32")
        await node.write_value(number, ua.VariantType.UInt32)
    path, title = f"{machine}.CurrentState", ua.QualifiedName("CurrentState")
    owner = server.get_node(node_id(machine))
    current = await _add_variable(owner, path, title, "LocalizedText", "FiniteStateVariableType")
    for name, data_type in (("Id", "NodeId"), ("Number", "UInt32")):
        await _add_variable(current, f"{path}.{name}", ua.QualifiedName(name), data_type)


async def _add_event(server: Server, system: Node) -> None:
    name, number = spec.RESULT_READY
    event = await server.nodes.base_event_type.add_object_type(node_id(number), _vision_name(name))
    for field in spec.RESULT_READY_FIELDS:
        await _add_variable(
            event, f"{name}.{field.name}", _vision_name(field.name), field.type, is_array=field.is_array
        )
    await system.set_event_notifier([ua.EventNotifier.SubscribeToEvents])
    await system.add_reference(event, ua.ObjectIds.GeneratesEvent)
    await server.nodes.server.add_reference(system, ua.ObjectIds.HasNotifier)


async def _add_variable(
    parent: Node, identifier: str, name: ua.QualifiedName, data: str, kind: str = "PropertyType", is_array: bool = False
) -> Node:
    readable = ua.Byte(ua.AccessLevel.CurrentRead.mask)
    attributes = ua.VariableAttributes(DataType=type_id(data), AccessLevel=readable, UserAccessLevel=readable)
    attributes.ValueRank = ua.Int32(1 if is_array else -1)
    reference = "HasProperty" if kind == "PropertyType" else "HasComponent"
    return await _add(parent, identifier, name, attributes, kind, reference)


async def _add(
    parent: Node,
    identifier: int | str,
    name: ua.QualifiedName,
    attributes: Any,
    kind: ua.NodeId | str,
    reference: str = "HasComponent",
) -> Node:
    """Adds a node directly, because asyncua's shortcuts would choose its type or its reference themselves."""
    attributes.DisplayName = ua.LocalizedText(name.Name)
    item = ua.AddNodesItem(
        ParentNodeId=parent.nodeid,
        ReferenceTypeId=type_id(reference),
        RequestedNewNodeId=node_id(identifier),
        BrowseName=name,
        NodeClass=ua.NodeClass[type(attributes).__name__.removesuffix("Attributes")],
        NodeAttributes=attributes,
        TypeDefinition=type_id(kind) if isinstance(kind, str) else kind,
    )
    (result,) = await parent.session.add_nodes([item])
    result.StatusCode.check()
    return Node(parent.session, result.AddedNodeId)


def _field_attributes(field: FieldSpec, **more: object) -> dict[str, Any]:
    rank, dimensions = (1, [0]) if field.is_array else (-1, None)
    return dict(more, Name=field.name, DataType=type_id(field.type), ValueRank=rank, ArrayDimensions=dimensions)


def _vision_name(name: str) -> ua.QualifiedName:
    return ua.QualifiedName(name, VISION)
