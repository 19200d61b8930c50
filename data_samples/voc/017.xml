<annotation>
  <filename>017.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>diamond</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>343</xmin><ymin>225</ymin><xmax>432</xmax><ymax>343</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>185</xmin><ymin>153</ymin><xmax>223</xmax><ymax>199</ymax></bndbox></object>
</annotation>
