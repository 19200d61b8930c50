<annotation>
  <filename>014.png</filename>
  <size><width>480</width><height>360</height></size>
</annotation>
