format: 1
number: 5
description: The valve spool turning under a line-scan camera, for 1.2 turns
deadline_ms: 1000
span_ms: 100
views:
  - name: surface
    camera: main
    exposure_us: 40
    line_scan: {lines: 1536, strip_lines: 256, turn_lines: 1273} # paced by the encoder on the spindle
    calibration: spool-scan-camera
    regions:
      - name: body
        steps:
          # The two end chamfers glint, so this finds the spool and checks its length.
          - {step: groove, direction: vertical, width_px: [950, 1005], min_edge: 60, margin_px: 24}
          - {step: resize, width: 768, height: 1536}
        gates:
          min_brightness: 70
          max_saturated: 0.02
          min_contrast: 15
          max_noise: 0.32
          max_blank_rows: 0
          max_blank_area: 0.03
          min_sharpness: 1.5
        model: spool-scan
        threshold: 0.952
        rules:
          - {class: clamp_mark, verdict: reject}
          - {class: corrosion, verdict: reject}
          - {class: dirt, verdict: reject}
          - {class: scratch, verdict: reject}
          - {class: roughness, verdict: rework}
