from .disk_forecast import forecast_disk_space as forecast_disk_space
from .expiry import (
    AgeCutoff as AgeCutoff,
    age_cutoff as age_cutoff,
    batch_over_age_limit as batch_over_age_limit,
    batch_over_size_limit as batch_over_size_limit,
    cursors_to_wait_for as cursors_to_wait_for,
)
