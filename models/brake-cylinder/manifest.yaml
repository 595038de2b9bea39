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
appearance: {sha256: 04a58825f2ed49efd36b7f91b95a2fb2bec8cf6a69e3b29266cf6f462a2e9438, picture: 212102db09d96378}
