"""Filling in a report's template, and writing it."""

from collections.abc import Sequence

import jinja2

from mlsgd_cli import __version__
from mlsgd_cli.core import as_flags, shown
from mlsgd_cli.io.atomic import Output
from mlsgd_cli.saving.provenance import without_secrets
from mlsgd_cli.settings.values import Data

_LIMITS = {"most_classes": 30, "most_notices": 100, "most_rows": 100}
_MOST_SOURCES = 5
_LONGEST_TEXT = 400


def write_page(output: Output, template: str, data: Sequence[Data], notices: Sequence[str], **content: object) -> None:
    """Write one page of HTML. Every page names its `data` and lists the run's `notices`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"text": _text, "as_flags": as_flags}
    environment.globals |= {"version": __version__, **_LIMITS}
    html = environment.get_template(template).render(content, data=_sources_named(data), warnings=notices)
    with output.open() as file:
        file.write(html.encode())


def _sources_named(data: Sequence[Data]) -> str:
    more = f" and {len(data) - _MOST_SOURCES:,} more" if len(data) > _MOST_SOURCES else ""
    return ", ".join(without_secrets(str(source)) for source in data[:_MOST_SOURCES]) + more


def _text(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"
    text = shown(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
