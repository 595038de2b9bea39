from .clahe import ClaheStep as ClaheStep
from .cutting import cut_region as cut_region
from .frame_size import FrameSizeStep as FrameSizeStep
from .ignore import IgnoreStep as IgnoreStep
from .rectangle import RectangleStep as RectangleStep
from .resize import ResizeStep as ResizeStep
from .step import Step as Step, StepEffect as StepEffect
from .step_file import SectionWithFiles as SectionWithFiles, StepFile as StepFile
