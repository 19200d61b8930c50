"""Read files into rows. `registry` lists the formats, `reading` is the flow, and `support` is what formats share.

This module imports nothing, since worker processes pass through it.
"""
