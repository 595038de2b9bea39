from .basler.driver import BaslerCamera as BaslerCamera
from .basler.transport import EMULATED_SENSOR as EMULATED_SENSOR, open_pylon_device as open_pylon_device
from .camera import Camera as Camera, CameraNotFound as CameraNotFound, Shot as Shot
from .drivers import open_camera as open_camera
