"""click's commands, made from the declarations in `flags`."""

from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from mlsgd_cli.cli.process import prepare_for_dask
from mlsgd_cli.core.errors import UsageError, as_flags
from mlsgd_cli.flags.commands import completed, flags_of
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.settings import values
from mlsgd_cli.settings.commands import most_needed, sections_of, why_not
from mlsgd_cli.settings.setting import Setting

DATA = click.Argument(["data"], nargs=-1, required=True)


def model_argument(required: bool = True) -> click.Argument:
    return click.Argument(["model"], type=values.SAVED_MODEL.parse, required=required)


class Command(click.Command):
    """click splits the line into texts. The flags check them."""

    def __init__(self, function: Callable[[Flags], None], arguments: tuple[click.Argument, ...]) -> None:
        self._function, self._command, self._arguments = function, function.__name__, arguments
        options = map(_option, flags_of(self._command))
        short_help = click.Option(
            ["-h"], is_flag=True, is_eager=True, expose_value=False, callback=self._show_short_help
        )
        super().__init__(
            self._command,
            params=[*arguments, *options, short_help],
            help=function.__doc__,
            context_settings={"help_option_names": ["--help"]},
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if reason := why_not(error.option_name.removeprefix("--")):
                raise click.UsageError(as_flags(reason), ctx) from error
            raise

    def invoke(self, ctx: click.Context) -> None:
        try:
            given = {
                flag.key: flag.read(ctx.params[flag.key], from_command_line=True)
                for flag in flags_of(self._command)
                if ctx.get_parameter_source(flag.key) is ParameterSource.COMMANDLINE
            }
            flags = completed(self._command, given)
        except UsageError as error:
            raise click.UsageError(as_flags(str(error)), ctx) from error
        ctx.obj.as_json, ctx.obj.debug = flags["json"], flags["debug"]
        if flags.get("engine") == "dask":
            prepare_for_dask()
        self._function(flags | {str(argument.name): ctx.params[str(argument.name)] for argument in self._arguments})

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The common flags come first, and the others under their headings."""
        common = most_needed(self._command)
        _write_flags("Most runs need", common, formatter)
        for title, flags in sections_of(self._command).items():
            if others := [flag for flag in flags if flag not in common]:
                _write_flags(title, others, formatter)

    def _show_short_help(self, ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
        if not is_given:
            return
        formatter = ctx.make_formatter()
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        _write_flags("Most runs need", most_needed(self._command), formatter)
        formatter.write_paragraph()
        formatter.write_text(f"mlsgd {self._command} --help lists every flag.")
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()


def command(*arguments: click.Argument) -> Callable[[Callable[[Flags], None]], Command]:
    """The function's name picks its flags, and its docstring is the help."""
    return lambda function: Command(function, arguments)


def _write_flags(title: str, flags: list[Setting], formatter: click.HelpFormatter) -> None:
    with formatter.section(title):
        formatter.write_dl([*map(_help_row, flags)], col_max=28)


def _spellings(flag: Setting) -> list[str]:
    long = f"--{flag.name} / --no-{flag.name}" if flag.default is True else f"--{flag.name}"
    return [f"-{flag.short}", long] if flag.short else [long]


def _option(flag: Setting) -> click.Option:
    settings: dict[str, Any] = {"is_flag": False, "flag_value": flag.bare} if flag.bare else {}
    if flag.value is values.TRUTH:
        settings = {"is_flag": True}
    return click.Option([*_spellings(flag), flag.key], multiple=flag.repeats, **settings)


def _help_row(flag: Setting) -> tuple[str, str]:
    default = flag.name if flag.default is True else flag.default
    note = "  [required]" if flag.required else "" if default is None or default is False else f"  [default: {default}]"
    return f"{', '.join(_spellings(flag))} {flag.metavar or flag.value.metavar}".strip(), flag.help + note
