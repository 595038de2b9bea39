# A station with one GigE camera, a strobe and a PLC on Modbus TCP. See docs/reference/station-file.md.
format: 1
name: line1-spools         # how the plant's systems know this station
recipe: valve-spool
data: data

cameras:
  main:
    transport: gige
    serial: "40123456"     # on the camera's label
    features: main.pfs     # saved by pylon Viewer, with a packet size of 8192 for jumbo frames
    # trigger: {line: 1}   # for parts that move; the recipe then needs interval_ms
    strobe: {line: 2}

lights:
  strobe:
    protocol: gardasoft_rt
    port: /dev/serial/by-id/usb-FTDI_A10K3-if00-port0
    channels: 2

plc:
  link: tcp_server
  address: 192.0.2.20      # this PC, on the PLC's network
  port: 502
  writers: [192.0.2.10]    # the PLC
  window_ms: 50            # W, as in the PLC's function block

inference:
  device: cpu

web:
  address: 127.0.0.1       # this PC's own screen; see docs/guides/controls/station-setup.md
  port: 8080
