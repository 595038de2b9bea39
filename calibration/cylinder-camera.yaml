# The scale at which brake cylinders are rendered. It holds only for the emulated camera.
format: 1
serial: 0815-0000
width: 1024
height: 800
mm_per_pixel: [0.016, 0.016]
