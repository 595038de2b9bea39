format: 1
task: classification
classes: [good, burr, hole, scratch]
input: {size_multiple: 16, scale: 1.0}
sha256: 40ee356bd2d3446075352be9997ef78f5f3d117b580b5395763fd0b9d70f1b22
trained_on: rendered parts
example: true
reference:
  width: 160
  height: 96
  outputs:
    probabilities: [0.0004, 0.0004, 0.0004, 0.0047, 0.0047, 0.9829, 0.9829, 0.012]
appearance: {sha256: a01c0e1b4ff200179133337e2ac3fc0de141a58ed89e97290e0fa34c0a29f7cd, picture: 362a123c7adb2772}
