from .disk_outage import wait_for_disk as wait_for_disk
from .line import DeviceFactories as DeviceFactories, Line as Line
