<annotation>
  <filename>039.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>square</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>97</xmin><ymin>315</ymin><xmax>134</xmax><ymax>350</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>379</xmin><ymin>86</ymin><xmax>453</xmax><ymax>152</ymax></bndbox></object>
</annotation>
