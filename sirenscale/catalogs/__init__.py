"""Reading galaxies from catalogue files. Start at `reader`, which serves a `request`.

`formats` opens a file, `choosing` picks its columns and rows, and `sky` cuts lines of sight.
"""
