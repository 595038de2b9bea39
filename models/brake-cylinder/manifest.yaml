format: 1
task: boxes
classes: [chatter_mark, sand_hole, scratch]
input: {size_multiple: 8, scale: 1.0}
sha256: e6ee1a446b8a9815f89764a4cb10d417fb3198684003dc8d8b9dcc4a93079f35
trained_on: rendered parts
example: true
reference:
  width: 160
  height: 96
  outputs:
    scores: [0.7257, 0.7014, 0.6573, 0.572, 0.3138, 0.2682, 0.0858, 0.0608]
