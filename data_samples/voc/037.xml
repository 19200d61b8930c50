<annotation>
  <filename>037.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>274</xmin><ymin>207</ymin><xmax>299</xmax><ymax>231</ymax></bndbox></object>
</annotation>
