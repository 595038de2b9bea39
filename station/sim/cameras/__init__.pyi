from .camera import SimulatedCamera as SimulatedCamera, with_noise as with_noise
