"""Read COCO and LVIS JSON. `reader` is the format's module.

Worker processes run `fields` and `gathering`, which turn a block of JSON into plain arrays without NumPy. The other
modules work out what those arrays mean.
"""
