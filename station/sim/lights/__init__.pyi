from .controller import SimulatedLight as SimulatedLight, simulated_lights as simulated_lights
