# The scale at which bolts are rendered. It holds only for the emulated camera.
format: 1
serial: 0815-0000
width: 1280
height: 1024
mm_per_pixel: [0.05, 0.05]
