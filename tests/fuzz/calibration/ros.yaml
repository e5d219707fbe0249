camera_matrix:
  cols: 3
  data: [131.0, 0.0, 82.3, 0.0, 129.5, 57.1, 0.0, 0.0, 1.0]
  rows: 3
camera_name: narrow_stereo
distortion_coefficients:
  cols: 4
  data: [-0.3, 0.12, 0.002, -0.003]
  rows: 1
distortion_model: plumb_bob
image_height: 48
image_width: 64
projection_matrix:
  cols: 4
  data: [129.5, 0.0, 99.20966410636902, 0.0, 0.0, 129.5, 67.72160458564758, 0.0, 0.0,
    0.0, 1.0, 0.0]
  rows: 3
rectification_matrix:
  cols: 3
  data: [0.9903889641109314, -0.0715692603090631, -0.11835345684047448, 0.0703824552335334,
    0.997419252819833, -0.014182527970207129, 0.11906304952661072, 0.005716212307079171,
    0.9928702408443333]
  rows: 3
