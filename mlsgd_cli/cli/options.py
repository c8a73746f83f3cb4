"""click's commands and their help, made from the declarations in `settings`."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import click
from click.core import ParameterSource

from mlsgd_cli.cli.process import prepare_for_dask
from mlsgd_cli.cli.terminal import Terminal
from mlsgd_cli.core import SettingError, as_flags
from mlsgd_cli.settings.commands import most_needed, sections_of, settings_for, why_not
from mlsgd_cli.settings.output import CommonOptions
from mlsgd_cli.settings.run import Settings
from mlsgd_cli.settings.setting import Setting
from mlsgd_cli.settings.values import TRUTH


class Command(click.Command):
    """A command whose flags are its settings. click splits the line into texts, and the settings check them."""

    def __init__(
        self, function: Callable[[Settings, Any], None], arguments: tuple[click.Argument, ...], terminal: type[Terminal]
    ) -> None:
        self._function = function
        self._command = function.__name__
        self._arguments = [str(argument.name) for argument in arguments]
        self._terminal = terminal
        short_help = click.Option(["-h"], is_flag=True, is_eager=True, expose_value=False, callback=self._short_help)
        super().__init__(
            self._command,
            params=[*arguments, *map(_option, settings_for(self._command)), short_help],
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
            settings = self._settings(ctx)
        except SettingError as error:
            raise click.UsageError(as_flags(str(error)), ctx) from error
        common = settings.group(CommonOptions)
        ctx.obj.as_json, ctx.obj.debug = common.json, common.debug
        if settings.value("engine") == "dask":
            prepare_for_dask()
        with closing(self._terminal(common)) as user:
            self._function(settings, user)

    def _settings(self, ctx: click.Context) -> Settings:
        declared = settings_for(self._command)
        explicit = {
            setting.field: setting.read(ctx.params[setting.field], from_command_line=True)
            for setting in declared
            if ctx.get_parameter_source(setting.field) is ParameterSource.COMMANDLINE
        }
        settings = Settings.of(self._command, explicit, **{name: ctx.params[name] for name in self._arguments})
        for setting in declared:
            if setting.required and setting.field not in settings.given:
                short = f" (-{setting.short})" if setting.short else ""
                raise SettingError(f"Missing option --{setting.name}{short}.")
        return settings

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the flags that most runs need, and then the others under their headings."""
        first = most_needed(self._command)
        _write_flags("Most runs need", first, formatter)
        for title, settings in sections_of(self._command).items():
            if others := [setting for setting in settings if setting not in first]:
                _write_flags(title, others, formatter)

    def _short_help(self, ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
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


def command(
    *arguments: click.Argument, terminal: type[Terminal] = Terminal
) -> Callable[[Callable[[Settings, Any], None]], Command]:
    """Turn `function(settings, terminal)` into a command. Its name picks the flags, and its docstring is the help."""
    return lambda function: Command(function, arguments, terminal)


def _write_flags(title: str, settings: list[Setting], formatter: click.HelpFormatter) -> None:
    with formatter.section(title):
        formatter.write_dl([*map(_help_row, settings)], col_max=28)


def _spellings(setting: Setting) -> list[str]:
    long = f"--{setting.name} / --no-{setting.name}" if setting.default is True else f"--{setting.name}"
    return [f"-{setting.short}", long] if setting.short else [long]


def _option(setting: Setting) -> click.Option:
    names = [*_spellings(setting), setting.field]
    if setting.kind is TRUTH:
        return click.Option(names, is_flag=True)
    if setting.bare:
        return click.Option(names, is_flag=False, flag_value=setting.bare)
    return click.Option(names, multiple=setting.repeats)


def _help_row(setting: Setting) -> tuple[str, str]:
    usage = f"{', '.join(_spellings(setting))} {setting.metavar or setting.kind.metavar}".strip()
    if setting.required:
        return usage, f"{setting.help}  [required]"
    if setting.default is None or setting.default is False:
        return usage, setting.help
    return usage, f"{setting.help}  [default: {setting.name if setting.default is True else setting.default}]"
