"""The covered part of OPC 40100-1, release 1.0: its numbers, names and layouts.

A field or argument is written `Name:Type`. `?` makes it optional, and `[]` an array.
"""

from dataclasses import dataclass

URI = "http://opcfoundation.org/UA/MachineVision"


@dataclass(frozen=True)
class FieldSpec:
    """A field of a structure, or an argument of a method."""

    name: str
    type: str
    is_array: bool
    is_optional: bool


@dataclass(frozen=True)
class StructureSpec:
    """A structured data type. `number` and `encoding` are the numbers of its nodes."""

    number: int
    encoding: int
    fields: tuple[FieldSpec, ...]
    base: str = "Structure"


@dataclass(frozen=True)
class MethodSpec:
    """A method. `owner` is the object that has it, and `number` is its node's number in that object's type."""

    number: int
    owner: str
    inputs: tuple[FieldSpec, ...]
    outputs: tuple[FieldSpec, ...]


def _fields(text: str) -> tuple[FieldSpec, ...]:
    pairs = (word.split(":") for word in text.split())
    return tuple(FieldSpec(name, kind.rstrip("[]?"), "[]" in kind, "?" in kind) for name, kind in pairs)


ALIASES = {"Handle": (3018, "UInt32"), "ResultStateDataType": (3009, "Int32")}
TRI_STATE = "TriStateBooleanDataType", 3014, ("FALSE_0", "TRUE_1", "DONTCARE_2")

# The specification has its own TrimmedString here. asyncua's client skips a type of that name, and then loads none.
_ID = _fields("Id:String")
_DESCRIBED = _fields("Id:String Description:LocalizedText?")
_VERSIONED = _fields("Id:String Version:String? Hash:ByteString? HashAlgorithm:String? Description:LocalizedText?")
_RESULT = _fields("""
    ResultId:ResultIdDataType HasTransferableDataOnFile:Boolean? IsPartial:Boolean IsSimulated:Boolean?
    ResultState:ResultStateDataType MeasId:MeasIdDataType? PartId:PartIdDataType?
    ExternalRecipeId:RecipeIdExternalDataType? InternalRecipeId:RecipeIdInternalDataType ProductId:ProductIdDataType?
    ExternalConfigurationId:ConfigurationIdDataType? InternalConfigurationId:ConfigurationIdDataType
    JobId:JobIdDataType CreationTime:UtcTime ProcessingTimes:ProcessingTimesDataType? ResultContent:BaseDataType[]?""")
STRUCTURES = {
    "BinaryIdBaseDataType": StructureSpec(3019, 5027, _VERSIONED),
    "RecipeIdExternalDataType": StructureSpec(3002, 5002, _VERSIONED, "BinaryIdBaseDataType"),
    "RecipeIdInternalDataType": StructureSpec(3013, 5268, _VERSIONED, "BinaryIdBaseDataType"),
    "ConfigurationIdDataType": StructureSpec(3008, 5090, _VERSIONED, "BinaryIdBaseDataType"),
    "JobIdDataType": StructureSpec(3016, 5008, _ID),
    "ResultIdDataType": StructureSpec(3021, 5274, _ID),
    "MeasIdDataType": StructureSpec(3015, 5006, _DESCRIBED),
    "PartIdDataType": StructureSpec(3004, 5013, _DESCRIBED),
    "ProductIdDataType": StructureSpec(3003, 5224, _DESCRIBED),
    "ProcessingTimesDataType": StructureSpec(
        3005,
        5016,
        _fields("StartTime:UtcTime EndTime:UtcTime AcquisitionDuration:Duration? ProcessingDuration:Duration?"),
    ),
    "ResultDataType": StructureSpec(3006, 5018, _RESULT),
}

# Each object with its parent, and the name, number and base of its type.
OBJECTS = {
    "VisionSystem": ("", "VisionSystemType", 1003, "BaseObjectType"),
    "RecipeManagement": ("VisionSystem", "RecipeManagementType", 1004, "BaseObjectType"),
    "ResultManagement": ("VisionSystem", "ResultManagementType", 1007, "BaseObjectType"),
    "VisionStateMachine": ("VisionSystem", "VisionStateMachineType", 1017, "FiniteStateMachineType"),
    "AutomaticModeStateMachine": (
        "VisionStateMachine",
        "VisionAutomaticModeStateMachineType",
        1021,
        "FiniteStateMachineType",
    ),
}
# By state machine: each state's node, and its StateNumber.
STATES = {
    "VisionStateMachine": {
        "Preoperational": (5028, 1),
        "Halted": (5029, 2),
        "Error": (5030, 3),
        "Operational": (5031, 4),
    },
    "AutomaticModeStateMachine": {
        "Initialized": (5056, 5),
        "Ready": (5057, 6),
        "SingleExecution": (5058, 7),
        "ContinuousExecution": (5059, 8),
    },
}

_PAGE = "MaxResults:UInt32 StartIndex:UInt32 Timeout:Int32"
_BY_ID = _fields("ResultId:ResultIdDataType Timeout:Int32")
_ERROR = _fields("Error:Int32")
_CAUSE = _fields("Cause:Int32 CauseDescription:String")
_RECIPE = _fields("ExternalId:RecipeIdExternalDataType InternalIdIn:RecipeIdInternalDataType")
METHODS = {
    "GetRecipeListFiltered": MethodSpec(
        7014,
        "RecipeManagement",
        _fields(f"ExternalId:RecipeIdExternalDataType ProductId:ProductIdDataType IsPrepared:{TRI_STATE[0]} {_PAGE}"),
        _fields("IsComplete:Boolean ResultCount:UInt32 RecipeHandle:Handle RecipeList:RecipeIdInternalDataType[]")
        + _ERROR,
    ),
    "PrepareRecipe": MethodSpec(
        7015,
        "RecipeManagement",
        _RECIPE,
        _fields("InternalIdOut:RecipeIdInternalDataType IsCompleted:Boolean") + _ERROR,
    ),
    "UnprepareRecipe": MethodSpec(
        7055, "RecipeManagement", _RECIPE, _fields("InternalIdOut:RecipeIdInternalDataType") + _ERROR
    ),
    "GetResultById": MethodSpec(
        7026, "ResultManagement", _BY_ID, _fields("ResultHandle:Handle Result:ResultDataType") + _ERROR
    ),
    "GetResultComponentsById": MethodSpec(
        7007, "ResultManagement", _BY_ID, _RESULT[1:2] + _fields("ResultHandle:Handle") + _RESULT[2:] + _ERROR
    ),
    "GetResultListFiltered": MethodSpec(
        7089,
        "ResultManagement",
        _fields(f"""
            ResultState:ResultStateDataType MeasId:MeasIdDataType PartId:PartIdDataType
            ExternalRecipeId:RecipeIdExternalDataType InternalRecipeId:RecipeIdInternalDataType
            ExternalConfigurationId:ConfigurationIdDataType InternalConfigurationId:ConfigurationIdDataType
            ProductId:ProductIdDataType JobId:JobIdDataType {_PAGE}"""),
        _fields("IsComplete:Boolean ResultCount:UInt32 ResultHandle:Handle ResultList:ResultDataType[]") + _ERROR,
    ),
    "Reset": MethodSpec(7093, "VisionStateMachine", _CAUSE, _ERROR),
    "Halt": MethodSpec(7094, "VisionStateMachine", _CAUSE, _ERROR),
    "Stop": MethodSpec(7096, "AutomaticModeStateMachine", _CAUSE, _ERROR),
    "Abort": MethodSpec(7097, "AutomaticModeStateMachine", _CAUSE, _ERROR),
    "StartSingleJob": MethodSpec(
        7098,
        "AutomaticModeStateMachine",
        _fields("""
            MeasId:MeasIdDataType PartId:PartIdDataType RecipeId:RecipeIdExternalDataType ProductId:ProductIdDataType
            Parameters:BaseDataType[]"""),
        _fields("JobId:JobIdDataType") + _ERROR,
    ),
}

RESULT_READY = "ResultReadyEventType", 1024
RESULT_READY_FIELDS = tuple(field for field in _RESULT if field.name != "HasTransferableDataOnFile")
