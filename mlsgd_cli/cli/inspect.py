"""mlsgd inspect"""

from typing import TYPE_CHECKING

from mlsgd_cli.cli import options
from mlsgd_cli.cli.terminal import Bar, Section, terminal
from mlsgd_cli.flags.flag import Flags

if TYPE_CHECKING:
    from mlsgd_cli.model import Model


@options.command(options.model_argument())
def inspect(flags: Flags) -> None:
    """Show a model's settings, convergence and largest coefficients.

    Coefficients are in the data's own units, and ranked by their size on standardised features.

    \b
    Example:
      mlsgd inspect model --top 10
    """
    with terminal(flags) as user:
        from mlsgd_cli.workflows.fields import inspected_fields
        from mlsgd_cli.workflows.shared.models import load_model

        model = load_model(flags["model"])
        if model.weights.spreads is None and not user.as_json:
            user.warn("This model does not hold its features' spreads, so coefficients are ranked by their raw size.")
        user.result(lambda: inspected_fields(model), lambda: _sections(model, flags["top"]))


def _sections(model: "Model", top: int) -> list[Section]:
    from mlsgd_cli.cli import results
    from mlsgd_cli.workflows.inspect import largest_terms

    terms, by_class = largest_terms(model, top), model.multinomial
    largest = max((abs(term.size) for term in terms), default=0) or 1.0
    has_sizes = model.weights.spreads is not None
    header = ["feature", *["class"] * by_class, "coefficient", *["standardised"] * has_sizes]
    rows = [
        [term.feature, *[term.label] * by_class, term.coefficient, *[term.size] * has_sizes, Bar(term.size / largest)]
        for term in terms
    ]
    names = model.labels.names if model.labels and by_class else ("intercept",)
    settings = [
        (name, value)
        for name, value in model.params.items()
        if value is not None and name not in ("algorithm", "solver")
    ]
    return [
        results.model_section(model),
        Section("Settings", [("labelCol", model.label_col), *settings]),
        Section("Intercepts", list(zip(names, model.weights.intercepts.tolist(), strict=True))[:top]),
        Section("Coefficients", rows, header),
    ]
