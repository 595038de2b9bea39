# The scale at which castings are rendered. It holds only for the emulated camera.
format: 1
serial: 0815-0000
width: 800
height: 600
mm_per_pixel: [0.3, 0.3]
