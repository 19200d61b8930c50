<annotation>
  <filename>008.png</filename>
  <size><width>480</width><height>360</height></size>
  <object><name>circle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>359</xmin><ymin>43</ymin><xmax>407</xmax><ymax>98</ymax></bndbox></object>
  <object><name>triangle</name><difficult>0</difficult><occluded>0</occluded><bndbox><xmin>413</xmin><ymin>302</ymin><xmax>454</xmax><ymax>349</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>1</xmin><ymin>236</ymin><xmax>74</xmax><ymax>312</ymax></bndbox></object>
  <object><name>circle</name><difficult>0</difficult><occluded>1</occluded><bndbox><xmin>333</xmin><ymin>1</ymin><xmax>353</xmax><ymax>21</ymax></bndbox></object>
</annotation>
