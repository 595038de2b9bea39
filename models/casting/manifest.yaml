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
appearance: {sha256: 62e463e709bfbdb1512b0d7ef1466a54f81e6dc8ce926e00b5813eb410dbcbfb, picture: 362a123c7adb2772}
