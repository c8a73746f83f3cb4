"""The names of a query's columns, which an engine may cut short or read without their case."""

from collections import Counter
from collections.abc import Sequence

from mlsgd_cli.core.errors import UsageError, listing
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.export.dialects.dialect import Dialect


def output_names(names: Sequence[str], dialect: Dialect, reporter: Reporter) -> list[str]:
    """The names to write. Those that the engine would cut to the same name are made to end in their column's number."""
    if twice := _repeated(names, names):
        raise UsageError(f"The output would have two columns named {listing(twice)}. Leave it out of the kept columns.")
    limit = dialect.longest_name
    if limit is None:
        if alike := _repeated(names, [name.lower() for name in names]):
            reporter.warn(f"{dialect.name} ignores case, so a query on this one cannot tell {listing(alike)} apart.")
        return list(names)
    clashing = set(_repeated(names, [_cut(name, limit) for name in names]))
    numbered = {
        name: f"{_cut(name, limit - len(f'_{number}'))}_{number}"
        for number, name in enumerate(names, 1)
        if name in clashing
    }
    if numbered:
        shown = "; ".join(f"{short} is {name}" for name, short in list(numbered.items())[:10])
        more = "; ..." if len(numbered) > 10 else ""
        reporter.warn(
            f"{dialect.name} keeps {limit} bytes of a name, so these end in their column's number: {shown}{more}."
        )
    return [numbered.get(name, name) for name in names]


def _repeated(names: Sequence[str], keys: Sequence[str]) -> list[str]:
    counts = Counter(keys)
    return list(dict.fromkeys(name for name, key in zip(names, keys, strict=True) if counts[key] > 1))


def _cut(name: str, limit: int) -> str:
    return name.encode()[:limit].decode(errors="ignore")
