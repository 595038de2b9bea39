"""Station: inline visual inspection, from a Basler camera to a PLC."""

import os

# These libraries read their settings once, as they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(2**28)
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
# NumPy's matrices are small here, and its threads would spin after each product.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# OpenCV's threads would spin for a millisecond after each call, on the cores that the network needs next.
os.environ.setdefault("OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER", "200")
