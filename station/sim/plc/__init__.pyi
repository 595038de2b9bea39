from .feeder import PlcFeeder as PlcFeeder, PlcPartResult as PlcPartResult
from .function_block import (
    EARLY_MS as EARLY_MS,
    PlcPart as PlcPart,
    PlcRejectCause as PlcRejectCause,
    SimulatedPlc as SimulatedPlc,
)
from .modbus_client import PlcModbusClient as PlcModbusClient
