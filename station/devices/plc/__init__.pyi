from .detail_registers import decode_details as decode_details, detail_register_list as detail_register_list
from .drivers import check_plc_link as check_plc_link, create_plc_link as create_plc_link
from .link import PLC_LINK_SOURCE as PLC_LINK_SOURCE, PlcEndpoint as PlcEndpoint, PlcLink as PlcLink
from .modbus.timing import details_ms as details_ms, link_cycle_ms as link_cycle_ms
from .registers import (
    STATION_OFFSET as STATION_OFFSET,
    STATION_SIZE as STATION_SIZE,
    decode_station as decode_station,
    encode_plc as encode_plc,
    register_list as register_list,
)
