format: 1
number: 6
description: M6 x 30 socket head bolt that lies on a backlight, at any place and angle
deadline_ms: 500
span_ms: 100
plc:
  measurements: [length, diameter, head_width, {name: head_angle, decimals: 2}]
views:
  - name: top
    camera: main
    exposure_us: 100
    calibration: bolt-camera
    regions:
      - name: bolt
        steps:
          # The region is 811x291 px, with the head on the left.
          - {step: pattern, image: bolt}
        tools:
          - tool: distance
            name: length # from the top of the head to the tip
            between:
              - {line: [5, 145, 85, 145], width_px: 160}
              - {line: [805, 145, 725, 145], width_px: 50}
            nominal: 36
            plus: 0.2
            minus: 0.2
            if_over: rework # the tip can be cut shorter
          - tool: distance
            name: diameter # of the plain shank, between the head and the thread
            between:
              - {line: [310, 60, 310, 110], width_px: 100}
              - {line: [310, 230, 310, 180], width_px: 100}
            nominal: 6
            plus: 0.08
            minus: 0.08
          - tool: distance
            name: head_width
            between:
              - {line: [105, 20, 105, 70], width_px: 50}
              - {line: [105, 270, 105, 220], width_px: 50}
            nominal: 10
            plus: 0.15
            minus: 0.15
          - tool: angle
            name: head_angle # between the top of the head and the shank, so a bent bolt fails
            between:
              - {line: [5, 145, 85, 145], width_px: 160}
              - {line: [310, 60, 310, 110], width_px: 120}
            nominal: 90
            plus: 0.6
            minus: 0.6
