from .databases import (
    ACTION_REPAIRED as ACTION_REPAIRED,
    RepairResult as RepairResult,
    repair_audit_database as repair_audit_database,
    repair_records as repair_records,
)
from .image_index import (
    check_image_index as check_image_index,
    rebuild_index as rebuild_index,
    rebuild_index_if_damaged as rebuild_index_if_damaged,
)
from .integrity import (
    check_audit_database as check_audit_database,
    check_records as check_records,
    read_audit_column as read_audit_column,
    recipe_versions_in_records as recipe_versions_in_records,
    records_damage_message as records_damage_message,
)
