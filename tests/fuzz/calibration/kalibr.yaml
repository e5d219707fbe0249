cam0:
  cam_overlaps: [1]
  camera_model: pinhole
  distortion_coeffs: [-0.05, 0.02, -0.01, 0.003]
  distortion_model: equidistant
  intrinsics: [131.0, 129.5, 82.3, 57.1]
  resolution: [64, 48]
  rostopic: /cam0/image_raw
cam1:
  T_cn_cnm1:
  - [0.9983005382651491, -0.030480845296394242, -0.04966843433742315, -0.1]
  - [0.02948116192295254, 0.9993502058072629, -0.020737098269863537, 0.004]
  - [0.05026824436148817, 0.019237573209700987, 0.9985504591085095, 0.007]
  - [0.0, 0.0, 0.0, 1.0]
  cam_overlaps: [0]
  camera_model: pinhole
  distortion_coeffs: [0.03, -0.02, 0.01, 0.0]
  distortion_model: equidistant
  intrinsics: [134.0, 129.5, 79.3, 60.1]
  resolution: [64, 48]
  rostopic: /cam1/image_raw
