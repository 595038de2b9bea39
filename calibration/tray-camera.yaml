# The scale at which trays are rendered. It holds only for the emulated camera.
format: 1
serial: 0815-0000
width: 1024
height: 768
mm_per_pixel: [0.1, 0.1]
