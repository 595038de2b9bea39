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
appearance: {sha256: b325adc1f60ae557a3b2ddc9b07ebf97b322daa1867cfe6dee06a9e1d4ed1917, picture: 362a123c7adb2772}
