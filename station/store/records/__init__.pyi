from .deletion import (
    DeletionBatch as DeletionBatch,
    deleted_records_hint as deleted_records_hint,
    records_complete_since as records_complete_since,
)
from .entries import (
    PartName as PartName,
    PartPurpose as PartPurpose,
    PartRecord as PartRecord,
    PartVerdict as PartVerdict,
    RecordGap as RecordGap,
    RefusalReport as RefusalReport,
    RetainedState as RetainedState,
    StoreEntry as StoreEntry,
    part_name as part_name,
)
from .feed import (
    DroppedItem as DroppedItem,
    FeedCursor as FeedCursor,
    FeedItem as FeedItem,
    PartItem as PartItem,
    cursor_at_end as cursor_at_end,
    cursor_before as cursor_before,
    feed_backlog as feed_backlog,
    last_ids_read as last_ids_read,
    read_feed as read_feed,
    sequence_at as sequence_at,
)
from .keys import POSITION_STEP as POSITION_STEP, record_key as record_key
from .measurements import measurement_runs as measurement_runs
from .production_counts import (
    REWORK_RETURNS_WITHIN as REWORK_RETURNS_WITHIN,
    CauseCounts as CauseCounts,
    ReturnedPart as ReturnedPart,
    StoredGap as StoredGap,
    count_empty_nests as count_empty_nests,
    count_outcomes as count_outcomes,
    count_production as count_production,
    first_pass_key as first_pass_key,
    production_time_range as production_time_range,
    records_deleted_until as records_deleted_until,
    returned_parts as returned_parts,
    stored_defects as stored_defects,
    stored_gaps as stored_gaps,
    was_simulated as was_simulated,
)
from .reading import open_records as open_records, query_records as query_records
from .record_store import RECORDS_SEARCHED as RECORDS_SEARCHED, RecordStore as RecordStore
from .search import (
    PartSearch as PartSearch,
    find_parts as find_parts,
    has_more_parts_than as has_more_parts_than,
    stored_defect_classes as stored_defect_classes,
)
from .stored_parts import (
    IS_CONFIRMED as IS_CONFIRMED,
    PART_OUTCOMES as PART_OUTCOMES,
    PRODUCTION_OUTCOMES as PRODUCTION_OUTCOMES,
    SELECT_PARTS as SELECT_PARTS,
    PartOutcome as PartOutcome,
    StoredPart as StoredPart,
    StoredPosition as StoredPosition,
    final_reason as final_reason,
    measurements_from_text as measurements_from_text,
    part_by_id as part_by_id,
    part_by_number as part_by_number,
    parts_by_key as parts_by_key,
    parts_in_frame as parts_in_frame,
    stored_part_from_row as stored_part_from_row,
    worst_part as worst_part,
)
