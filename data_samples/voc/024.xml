<annotation>
  <filename>024.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>square</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>29</xmin><ymin>223</ymin><xmax>145</xmax><ymax>337</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>393</xmin><ymin>188</ymin><xmax>452</xmax><ymax>254</ymax></bndbox></object>
  <object><name>diamond</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>65</xmin><ymin>10</ymin><xmax>175</xmax><ymax>145</ymax></bndbox></object>
  <object><name>diamond</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>201</xmin><ymin>51</ymin><xmax>235</xmax><ymax>91</ymax></bndbox></object>
</annotation>
