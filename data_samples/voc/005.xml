<annotation>
  <filename>005.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>2</xmin><ymin>81</ymin><xmax>134</xmax><ymax>223</ymax></bndbox></object>
</annotation>
