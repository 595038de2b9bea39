from .inspected_region import InspectedRegion as InspectedRegion
from .model_spec import ANOMALY as ANOMALY, GOOD as GOOD, ModelInput as ModelInput
from .view_settings import ViewSettings as ViewSettings
