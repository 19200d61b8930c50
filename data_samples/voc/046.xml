<annotation>
  <filename>046.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>173</xmin><ymin>81</ymin><xmax>243</xmax><ymax>150</ymax></bndbox></object>
</annotation>
