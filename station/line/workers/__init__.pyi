from .device_worker import DEVICE_RETRY_MS as DEVICE_RETRY_MS
from .inference_pool import with_half_the_threads as with_half_the_threads
from .watchdog import WATCHDOG_EXIT_AFTER_S as WATCHDOG_EXIT_AFTER_S, WATCHDOG_STUCK_MS as WATCHDOG_STUCK_MS
