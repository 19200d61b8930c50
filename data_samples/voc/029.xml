<annotation>
  <filename>029.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>318</xmin><ymin>19</ymin><xmax>429</xmax><ymax>139</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>209</xmin><ymin>129</ymin><xmax>276</xmax><ymax>192</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>230</xmin><ymin>209</ymin><xmax>257</xmax><ymax>243</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>1</xmin><ymin>213</ymin><xmax>110</xmax><ymax>318</ymax></bndbox></object>
</annotation>
