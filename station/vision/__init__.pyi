from .inspected_region import InspectedRegion as InspectedRegion
from .model_spec import ANOMALY as ANOMALY, GOOD as GOOD, ModelInput as ModelInput
from .overlay import Overlay as Overlay, OverlayShape as OverlayShape
from .view_settings import ViewSettings as ViewSettings
