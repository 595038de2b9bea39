from .reference_list import (
    ListedPart as ListedPart,
    ReferenceList as ReferenceList,
    read_reference_list as read_reference_list,
)
from .report import PresentedParts as PresentedParts, gauge_report as gauge_report
from .study import GaugeTrial as GaugeTrial, ReferencePart as ReferencePart
