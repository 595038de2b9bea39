format: 1
number: 2
description: Injector valve spool, a ground steel cylinder on a dark ground
deadline_ms: 500
span_ms: 100
views:
  - name: side
    camera: main
    exposure_us: 100
    calibration: spool-camera
    regions:
      - name: body
        steps:
          - {step: part, threshold: 40, length_px: [950, 1035], width_px: [580, 635], min_fill: 0.96, margin_px: 16}
          - {step: resize, width: 1024, height: 640}
        gates:
          min_brightness: 50
          max_saturated: 0.08
          min_contrast: 20
          max_noise: 0.21
          max_blank_area: 0.05
          min_sharpness: 1.7
        model: valve-spool
        threshold: 0.737
        rules:
          - {class: clamp_mark, verdict: reject}
          - {class: corrosion, verdict: reject}
          - {class: dirt, verdict: reject}
          - {class: scratch, verdict: reject}
          - {class: roughness, verdict: rework}
        tools:
          - {tool: outline, name: diameter, measure: width, nominal: 12.15, plus: 0.06, minus: 0.06, if_over: rework}
