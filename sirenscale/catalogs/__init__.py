"""Galaxy catalogue files, and the lines of sight cut from them.

`read` turns files into galaxies: `files` opens each as a `table.Table`, `columns` chooses its
columns, and `rows` keeps the usable rows. `sky` cuts pixels and cones from those rows.
"""
