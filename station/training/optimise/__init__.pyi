from .precision.copying import PrecisionCopyPlan as PrecisionCopyPlan, make_precision_copy as make_precision_copy
from .slim.loading import load_compact_network as load_compact_network
