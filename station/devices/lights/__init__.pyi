from .controller import LightController as LightController
from .drivers import open_light as open_light
