from .captures import (
    BAD as BAD,
    CAPTURE_FILE as CAPTURE_FILE,
    GOOD as GOOD,
    MAX_NAME as MAX_NAME,
    MAX_PARTS as MAX_PARTS,
    UNSORTED as UNSORTED,
    CaptureInfo as CaptureInfo,
    append_record_key as append_record_key,
    cameras_by_part as cameras_by_part,
    capture_folder as capture_folder,
    captured_frame as captured_frame,
    captured_frames_in as captured_frames_in,
    captures_folder as captures_folder,
    checked_folder_name as checked_folder_name,
    frame_name as frame_name,
    image_names_by_folder as image_names_by_folder,
    marked_folder as marked_folder,
    part_and_view as part_and_view,
    read_capture_info as read_capture_info,
    record_keys as record_keys,
    view_tag as view_tag,
)
from .image_store import ImageStore as ImageStore
from .index import image_index_file as image_index_file, image_store_folder as image_store_folder
from .limits import (
    FULL_DISK_WAIT_S as FULL_DISK_WAIT_S,
    DeletionLog as DeletionLog,
    DiskShortage as DiskShortage,
    max_image_bytes as max_image_bytes,
)
from .stored_frames import parts_with_images as parts_with_images, read_stored_image as read_stored_image
from .stored_images import (
    FrameStorageState as FrameStorageState,
    StoredImages as StoredImages,
    image_usage as image_usage,
    keys_with_frames_due as keys_with_frames_due,
    pin_images as pin_images,
    stored_images_of as stored_images_of,
    unwritten_accepts as unwritten_accepts,
    with_stored_images as with_stored_images,
)
