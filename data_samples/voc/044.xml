<annotation>
  <filename>044.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>5</xmin><ymin>272</ymin><xmax>52</xmax><ymax>314</ymax></bndbox></object>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>302</xmin><ymin>183</ymin><xmax>417</xmax><ymax>286</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>108</xmin><ymin>121</ymin><xmax>174</xmax><ymax>179</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>25</xmin><ymin>119</ymin><xmax>89</xmax><ymax>173</ymax></bndbox></object>
</annotation>
