<annotation>
  <filename>047.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>square</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>59</xmin><ymin>97</ymin><xmax>148</xmax><ymax>198</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>188</xmin><ymin>133</ymin><xmax>210</xmax><ymax>150</ymax></bndbox></object>
</annotation>
