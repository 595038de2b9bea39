from .endurance import time_under_load as time_under_load, watch_memory as watch_memory
from .figures import (
    add_line_rates as add_line_rates,
    describe_workload as describe_workload,
    summarise_answers as summarise_answers,
)
from .paces import time_paces as time_paces
from .pages import time_with_pages as time_with_pages
from .setup import BenchSetup as BenchSetup
from .starts import time_starts as time_starts
from .workload import Workload as Workload
