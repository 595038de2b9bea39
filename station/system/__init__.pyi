from .atomic_write import (
    create_private as create_private,
    flush_file as flush_file,
    flush_folder as flush_folder,
    flush_folders as flush_folders,
    give_to_owner_of as give_to_owner_of,
    open_atomically as open_atomically,
    rename_into_place as rename_into_place,
    write_atomically as write_atomically,
    write_flushed as write_flushed,
)
from .clock import now_ms as now_ms
from .csv_files import csv_lines as csv_lines
from .http_server import HttpServer as HttpServer
from .image_files import (
    KEPT_TIFF_HEADER_BYTES as KEPT_TIFF_HEADER_BYTES,
    MAX_FILE_BYTES as MAX_FILE_BYTES,
    decode_frame as decode_frame,
    encode_image as encode_image,
    holds_12_bits as holds_12_bits,
    is_rendered as is_rendered,
    pixel_checksum as pixel_checksum,
    read_frame as read_frame,
    write_image as write_image,
    write_rendered as write_rendered,
)
from .image_folders import (
    PARTS_FILE as PARTS_FILE,
    SUFFIXES as SUFFIXES,
    find_images as find_images,
    is_image as is_image,
    is_image_name as is_image_name,
    read_parts_file as read_parts_file,
    require_empty as require_empty,
)
from .ports import PortInUse as PortInUse, ServerAddress as ServerAddress, require_port as require_port
from .priority import (
    lower_process_priority as lower_process_priority,
    lower_thread_priority as lower_thread_priority,
    move_to_core as move_to_core,
    run_only_when_idle as run_only_when_idle,
)
from .progress import NoProgress as NoProgress, ProgressListener as ProgressListener
from .read_ahead import DEPTH as DEPTH, prefetch as prefetch
from .stopwatch import Stopwatch as Stopwatch
from .timestamps import (
    display_time as display_time,
    first_moment as first_moment,
    parse_time as parse_time,
    stored_time as stored_time,
    wall_time as wall_time,
)
from .tls import load_certificate as load_certificate, require_files as require_files
from .visible_text import printable as printable
