format: 1
task: classification
classes: [good, burr, hole, scratch]
input: {size_multiple: 16, scale: 1.0}
sha256: d8ee822f9ade4db4705f358ba5389940198e2a2d8df66ab167060c62e5777678
trained_on: rendered parts
example: true
reference:
  width: 160
  height: 96
  outputs:
    probabilities: [0.0001, 0.0001, 0.0001, 0.002, 0.002, 0.9712, 0.9712, 0.0266]
