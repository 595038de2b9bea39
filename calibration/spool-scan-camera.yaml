# The scales at which turning spools are rendered: across the sensor, then from line to line.
# They hold only for the simulated camera.
format: 1
serial: 0815-0000
width: 1280
mm_per_pixel: [0.02, 0.03]
