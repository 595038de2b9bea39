from .capture import (
    capture_names as capture_names,
    captured_frame_file as captured_frame_file,
    open_capture as open_capture,
    sort_frame as sort_frame,
)
from .containment import (
    Containment as Containment,
    containment_csv as containment_csv,
    count_in_doubt as count_in_doubt,
    find_containment as find_containment,
    parts_in_doubt as parts_in_doubt,
)
from .counts import CurrentCounts as CurrentCounts, current_counts as current_counts, recent_rejects as recent_rejects
from .line import (
    LastPartImages as LastPartImages,
    begin_capture as begin_capture,
    begin_master_check as begin_master_check,
    cancel_master_check as cancel_master_check,
    command_line_actor as command_line_actor,
    end_capture as end_capture,
    end_job as end_job,
    hold_line as hold_line,
    read_last_part as read_last_part,
    read_line_status as read_line_status,
    reset_line as reset_line,
    resume_line as resume_line,
    start_job as start_job,
    use_recipe as use_recipe,
)
from .waiting import wait_for_capture as wait_for_capture, wait_for_master_check as wait_for_master_check
