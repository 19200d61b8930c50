<annotation>
  <filename>009.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>224</xmin><ymin>219</ymin><xmax>256</xmax><ymax>253</ymax></bndbox></object>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>152</xmin><ymin>58</ymin><xmax>265</xmax><ymax>172</ymax></bndbox></object>
  <object><name>star</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>271</xmin><ymin>94</ymin><xmax>290</xmax><ymax>115</ymax></bndbox></object>
  <object><name>square</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>387</xmin><ymin>33</ymin><xmax>432</xmax><ymax>71</ymax></bndbox></object>
</annotation>
