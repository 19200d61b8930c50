"""Make the HTML report.

`page` fills the template with sentences and tables. The page's script draws the rest, from the data that `charts` and
`data` prepare.
"""
