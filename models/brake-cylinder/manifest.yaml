format: 1
task: boxes
classes: [chatter_mark, sand_hole, scratch]
input: {size_multiple: 8, scale: 1.0}
size_ratio: {chatter_mark: 0.85, sand_hole: 0.85, scratch: 0.8}
sha256: 564a2848cdab7825f2f038971dd65113007032ca2c3f97a9fc9f370216a6ac0f
trained_on: rendered parts
example: true
reference:
  width: 160
  height: 96
  outputs:
    scores: [0.7127, 0.6816, 0.6587, 0.603, 0.2358, 0.1887, 0.096, 0.0715]
appearance: {sha256: 9b47b841a98580bfc364c5cb17f1553c3d3c75d9a7f26e065a69f182351b11c8, picture: 212102db09d96378}
