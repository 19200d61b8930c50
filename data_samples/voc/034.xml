<annotation>
  <filename>034.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>diamond</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>180</xmin><ymin>118</ymin><xmax>241</xmax><ymax>187</ymax></bndbox></object>
  <object><name>diamond</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>69</xmin><ymin>133</ymin><xmax>91</xmax><ymax>154</ymax></bndbox></object>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>96</xmin><ymin>70</ymin><xmax>118</xmax><ymax>90</ymax></bndbox></object>
</annotation>
