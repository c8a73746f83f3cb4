"""Every setting, declared once as a field of a frozen dataclass, with its type, default, check and help.

To add one, write `name: type = setting(default, kind of value, help)` in the group that it belongs to. It is then a
flag, a key of a settings file and a Python keyword, in each command that `commands.py` gives that group to.
`--help` reads all of this package, so nothing here imports numpy.
"""
