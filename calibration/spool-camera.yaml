# The scale at which valve spools are rendered. It holds only for the emulated camera.
format: 1
serial: 0815-0000
width: 2448
height: 2048
mm_per_pixel: [0.02, 0.02]
