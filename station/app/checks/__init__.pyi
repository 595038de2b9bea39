from .result import StationCheckResult as StationCheckResult
from .station_check import check_station as check_station
