from .angle import AngleTool as AngleTool
from .anomaly_model import AnomalyModelTool as AnomalyModelTool, AnomalySettings as AnomalySettings
from .appearance import AppearanceTool as AppearanceTool, ignored_cells as ignored_cells
from .brightness import BrightnessTool as BrightnessTool
from .circle import CircleTool as CircleTool
from .code import CodeTool as CodeTool
from .colour import ColourTool as ColourTool
from .count import CountTool as CountTool
from .defect_model import DefectModelTool as DefectModelTool
from .distance import DistanceTool as DistanceTool
from .limits import apply_limits as apply_limits, combine_results as combine_results
from .outline import OutlineTool as OutlineTool
from .tool import RecipeTool as RecipeTool, Tool as Tool, ToolResult as ToolResult
