<annotation>
  <filename>038.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>square</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>152</xmin><ymin>165</ymin><xmax>252</xmax><ymax>285</ymax></bndbox></object>
</annotation>
