from .line_process import create_devices as create_devices, run_line as run_line
