from .calibration import Calibrate as Calibrate, TakeLiveFrame as TakeLiveFrame
from .capture import BeginCapture as BeginCapture, EndCapture as EndCapture
from .channel import send_request as send_request
from .jobs import EndJob as EndJob, StartJob as StartJob
from .masters import BeginMasterCheck as BeginMasterCheck, CancelMasterCheck as CancelMasterCheck
from .operating import Hold as Hold, Reset as Reset, Resume as Resume
from .recipes import ReloadRecipe as ReloadRecipe, UseRecipe as UseRecipe
from .request import AnswerT as AnswerT, Request as Request
from .status import GetLastPart as GetLastPart, GetStatus as GetStatus
