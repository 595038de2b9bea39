from .cameras import (
    LEAST_OVERLAP_LINES as LEAST_OVERLAP_LINES,
    MAX_SIDE as MAX_SIDE,
    CameraConfig as CameraConfig,
    Encoder as Encoder,
    Exposure as Exposure,
    Length as Length,
    LineScan as LineScan,
    Position as Position,
    Strobe as Strobe,
    WiredTrigger as WiredTrigger,
)
from .lights import LightConfig as LightConfig, LightProtocol as LightProtocol, LightSetting as LightSetting
from .mqtt import MqttConfig as MqttConfig
from .plc_link import (
    LOOPBACK as LOOPBACK,
    DetailArea as DetailArea,
    LinkConfig as LinkConfig,
    ModbusClientConfig as ModbusClientConfig,
    ModbusConfig as ModbusConfig,
    RtuClientConfig as RtuClientConfig,
    RtuConfig as RtuConfig,
    RtuServerConfig as RtuServerConfig,
    TcpClientConfig as TcpClientConfig,
    TcpServerConfig as TcpServerConfig,
)
from .retention import ImageStoreConfig as ImageStoreConfig
from .servers import Language as Language, OpcuaConfig as OpcuaConfig, WebConfig as WebConfig
from .shifts import Shift as Shift, ShiftHistory as ShiftHistory, ShiftSpan as ShiftSpan
from .station_file import (
    STATION_FILE as STATION_FILE,
    InferenceConfig as InferenceConfig,
    StationConfig as StationConfig,
    StationContext as StationContext,
    checked_station_name as checked_station_name,
)
from .validation_messages import Key as Key, validation_problems as validation_problems
from .yaml_editing import edit_yaml as edit_yaml
from .yaml_file import (
    MAX_YAML_BYTES as MAX_YAML_BYTES,
    Name as Name,
    Section as Section,
    Text as Text,
    YamlFile as YamlFile,
    as_yaml as as_yaml,
    fingerprint as fingerprint,
    write_yaml as write_yaml,
)
