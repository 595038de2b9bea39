from .assignment import PartAssignment as PartAssignment, assign_parts as assign_parts
from .folds import fold_order as fold_order, require_fold as require_fold, split_by_part as split_by_part
