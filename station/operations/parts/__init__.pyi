from .csv_list import parts_csv as parts_csv
from .export import (
    export_marked_as_zip as export_marked_as_zip,
    export_marked_to_folder as export_marked_to_folder,
    exportable_counts as exportable_counts,
)
from .lookup import (
    PagedSearch as PagedSearch,
    PartDetails as PartDetails,
    deadline_reading as deadline_reading,
    marked_part_as_json as marked_part_as_json,
    part_details as part_details,
    records_of_part as records_of_part,
    search_parts as search_parts,
    stored_part_by_id as stored_part_by_id,
    stored_parts_for as stored_parts_for,
)
from .marked_folder import update_marked_folder as update_marked_folder
from .marking import (
    can_mark as can_mark,
    defect_classes_for as defect_classes_for,
    has_size as has_size,
    loaded_recipe_of as loaded_recipe_of,
    mark_wrong as mark_wrong,
    undo_mark as undo_mark,
)
from .part_package import package_part_as_zip as package_part_as_zip, package_part_to_folder as package_part_to_folder
from .position_boxes import draw_positions as draw_positions
