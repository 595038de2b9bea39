format: 1
number: 4
description: Seal groove inside a brake master cylinder, in six shots around the bore
deadline_ms: 2000
span_ms: 1500
views:
  - &shot
    name: at-0
    camera: main
    exposure_us: 100
    calibration: cylinder-camera
    regions:
      - name: groove
        steps:
          - {step: groove, width_px: [230, 270], min_edge: 50, margin_px: 8}
          - {step: resize, width: 512, height: 128}
        gates:
          min_brightness: 60
          max_saturated: 0.05
          min_contrast: 12
          max_noise: 0.4
          max_blank_rows: 0.01
          max_blank_area: 0.1
          min_sharpness: 2.3
        model: brake-cylinder
        threshold: 0.15
        measure_at_edges: [left, right] # the shots overlap by 3 mm, which is more than any limit
        rules:
          - {class: sand_hole, verdict: reject, length_mm: 0.8}
          - {class: scratch, verdict: reject, length_mm: 1}
          - {class: chatter_mark, verdict: reject, length_mm: 1}
  - {<<: *shot, name: at-60}
  - {<<: *shot, name: at-120}
  - {<<: *shot, name: at-180}
  - {<<: *shot, name: at-240}
  - {<<: *shot, name: at-300}
