from .anomaly_model import AnomalyModelTool as AnomalyModelTool, AnomalySettings as AnomalySettings
from .appearance import AppearanceTool as AppearanceTool, ignored_cells as ignored_cells
from .brightness import BrightnessTool as BrightnessTool
from .defect_model import DefectModelTool as DefectModelTool
from .limits import apply_limits as apply_limits, combine_results as combine_results
from .tool import RecipeTool as RecipeTool, Tool as Tool
