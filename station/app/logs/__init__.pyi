from .setup import log_to_stderr as log_to_stderr, station_log as station_log
