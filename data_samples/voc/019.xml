<annotation>
  <filename>019.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>circle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>43</xmin><ymin>110</ymin><xmax>68</xmax><ymax>133</ymax></bndbox></object>
  <object><name>square</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>69</xmin><ymin>237</ymin><xmax>94</xmax><ymax>259</ymax></bndbox></object>
  <object><name>square</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>125</xmin><ymin>120</ymin><xmax>202</xmax><ymax>198</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>269</xmin><ymin>95</ymin><xmax>370</xmax><ymax>210</ymax></bndbox></object>
</annotation>
