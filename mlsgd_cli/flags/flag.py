"""A run's values."""

from typing import Any, TypeAlias

# A run's checked values, by `Flag.key`. Under "given" are the keys of those that the user set, and under "typed"
# those of them that came from no settings file.
Flags: TypeAlias = dict[str, Any]
