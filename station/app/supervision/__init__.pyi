from .child_process import STOP_SIGNALS as STOP_SIGNALS
from .supervisor import LineMain as LineMain, Supervisor as Supervisor, run_station as run_station
from .systemd import create_systemd_notifier as create_systemd_notifier
