format: 1
task: segmentation
classes: [clamp_mark, corrosion, dirt, roughness, scratch]
input: {size_multiple: 8, scale: 1.0}
size_ratio: {corrosion: 0.7, dirt: 0.55}
sha256: d20cd949de84b88275b0f11afa5194c9247fa6ec5c421f1959eef723eb89ce5e
trained_on: rendered parts
example: true
reference:
  width: 160
  height: 96
  outputs:
    defect: [0.0007, 0.0007, 0.0011, 0.0005, 0.001, 0.0004, 0.0005, 0.0004, 0.0004, 0.0003, 0.0002, 0.0018, 0.0003, 0.0018, 0.0004, 0.0008, 0.0005, 0.0012, 0.0004, 0.0029, 0.0004, 0.0011, 0.0006, 0.0001, 0.0008, 0.0006, 0.0005, 0.0003, 0.0007, 0.0007, 0.0029, 0.0014]
    classes: [-0.7756, -1.0406, -1.1831, -0.9673, -0.0404, -0.5353, -0.4466, -0.7286, -0.7345, -0.7299, -0.6379, -0.1488, -0.1953, 0.118, 0.116, 0.8896, 1.1979, 0.9332, 0.9157, 0.2267, 0.4234, 0.2298, -1.175, -0.086, 0.3299, -0.2978, -0.6958, -0.0151, -0.9414, -1.0293, -1.3284, 0.4044]
appearance: {sha256: ce3dad4480b4de40f55845797c9cbc275184a026c210a6ba69b1a1e85a13fc39, picture: d50d68f89ecfaa24}
