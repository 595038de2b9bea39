format: 1
number: 7
description: Tray with four blue zinc-plated plates, each with four holes and a DataMatrix code
deadline_ms: 1000
span_ms: 100
plc:
  measurements: [{name: holes, decimals: 0}, hole_diameter, {name: plating, decimals: 1}]
  code: serial
views:
  - name: top
    camera: main
    exposure_us: 100
    pixel_format: RGB8
    colour: true
    calibration: tray-camera
    nests:
      empty_image: tray-empty
      width: 460
      height: 350
      places:
        - {name: A1, x: 42, y: 29}
        - {name: A2, x: 522, y: 29}
        - {name: B1, x: 42, y: 389}
        - {name: B2, x: 522, y: 389}
    regions:
      - name: plate
        steps:
          # The region is 384x284 px, with the code on the left.
          - {step: pattern, image: tray-plate, margin_px: 12}
        tools:
          - tool: code
            name: serial
            symbology: datamatrix
            area: {rectangle: [72, 72, 140, 140]}
            pattern: 'TR[0-9]{10}-[1-4]'
            is_serial: true
          - {tool: count, name: holes, polarity: dark, diameter: [3.5, 4.5], nominal: 4}
          - {tool: circle, name: hole_diameter, circle: [57, 57, 20], nominal: 4, plus: 0.1, minus: 0.1}
          - tool: colour
            name: plating
            area: {rectangle: [22, 90, 50, 104]}
            nominal: [130, 166, 198]
            plus: 12
            if_over: rework # the plate can be plated again
