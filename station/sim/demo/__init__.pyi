from .demo_station import (
    free_port as free_port,
    recorded_parts as recorded_parts,
    running_demo_station as running_demo_station,
    wait_until_ready as wait_until_ready,
)
from .emulator_images import EmulatorImages as EmulatorImages, link_for_emulator as link_for_emulator
from .interactive import DemoListener as DemoListener, DemoLogin as DemoLogin, InteractiveDemo as InteractiveDemo
from .options import DemoOptions as DemoOptions
from .part_frames import (
    PartFrames as PartFrames,
    photographed_parts as photographed_parts,
    rendered_parts as rendered_parts,
)
from .recipe_copies import copy_recipe as copy_recipe
from .unattended import UnattendedDemo as UnattendedDemo
