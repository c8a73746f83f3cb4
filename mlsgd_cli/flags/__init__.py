"""Every setting, declared once: the command line's options and Python's keywords are both made from these.

To add one, put a `Flag` in its group's file and a field of the same name in `core/settings`, then run `make keywords`.
`--help` reads all of this, so nothing here imports numpy.
"""
