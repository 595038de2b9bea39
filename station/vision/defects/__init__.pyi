from .drawing import (
    as_jpeg as as_jpeg,
    defect_close_up as defect_close_up,
    defect_outlines as defect_outlines,
    draw_defects as draw_defects,
    paint_defect as paint_defect,
)
from .measuring import MeasuredDefects as MeasuredDefects, longest_line as longest_line, mask_hull as mask_hull
from .rule_set import EDGES as EDGES, Edge as Edge, Rule as Rule, RuleSet as RuleSet, Score as Score
