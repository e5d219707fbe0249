<?xml version="1.0"?>
<opencv_storage>
<M1 type_id="opencv-matrix">
  <rows>3</rows>
  <cols>3</cols>
  <dt>d</dt>
  <data>
    131. 0. 82.299999999999997 0. 129.5 57.100000000000001 0. 0. 1.</data></M1>
<D1 type_id="opencv-matrix">
  <rows>4</rows>
  <cols>1</cols>
  <dt>d</dt>
  <data>
    -0.29999999999999999 0.12 0.002 -0.0030000000000000001</data></D1>
<M2 type_id="opencv-matrix">
  <rows>3</rows>
  <cols>3</cols>
  <dt>d</dt>
  <data>
    134. 0. 79.299999999999997 0. 129.5 60.100000000000001 0. 0. 1.</data></M2>
<D2 type_id="opencv-matrix">
  <rows>4</rows>
  <cols>1</cols>
  <dt>d</dt>
  <data>
    -0.20000000000000001 0.059999999999999998 -0.001 0.002</data></D2>
<R type_id="opencv-matrix">
  <rows>3</rows>
  <cols>3</cols>
  <dt>d</dt>
  <data>
    0.99830053826514908 -0.030480845296394242 -0.049668434337423149
    0.02948116192295254 0.99935020580726286 -0.020737098269863537
    0.050268244361488169 0.019237573209700987 0.99855045910850948</data></R>
<T type_id="opencv-matrix">
  <rows>3</rows>
  <cols>1</cols>
  <dt>d</dt>
  <data>
    -0.10000000000000001 0.0040000000000000001 0.0070000000000000001</data></T>
<fisheye_model>0</fisheye_model>
</opencv_storage>
