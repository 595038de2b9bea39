format: 1
task: classification
classes: [good, burr, hole, scratch]
input: {size_multiple: 16, scale: 1.0}
sha256: 326c97874b82006750a70aad29ec295125a2b0e2f7805f7d5351986602551df3
trained_on: rendered parts
example: true
reference:
  width: 160
  height: 96
  outputs:
    probabilities: [0.0004, 0.0004, 0.0004, 0.0047, 0.0047, 0.9829, 0.9829, 0.012]
appearance: {sha256: a01c0e1b4ff200179133337e2ac3fc0de141a58ed89e97290e0fa34c0a29f7cd, picture: 362a123c7adb2772}
