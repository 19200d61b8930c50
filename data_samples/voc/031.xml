<annotation>
  <filename>031.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>star</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>205</xmin><ymin>52</ymin><xmax>271</xmax><ymax>118</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>248</xmin><ymin>220</ymin><xmax>281</xmax><ymax>251</ymax></bndbox></object>
  <object><name>diamond</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>21</xmin><ymin>312</ymin><xmax>54</xmax><ymax>341</ymax></bndbox></object>
  <object><name>square</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>284</xmin><ymin>113</ymin><xmax>366</xmax><ymax>209</ymax></bndbox></object>
</annotation>
