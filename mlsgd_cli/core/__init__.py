"""Errors, notices, names and locations, which every layer uses. Nothing here loads numpy, since --help needs it."""

from mlsgd_cli.core.errors import GateFailedError, InputError, MlsgdError, ResourceError, SettingError, fail_gates
from mlsgd_cli.core.extras import missing_extra, require_extra
from mlsgd_cli.core.locations import Address, Location, lies_within, location
from mlsgd_cli.core.names import folded, matching_names, nearest
from mlsgd_cli.core.record import Record, checked
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.scopes import SharedContext, variables_restored
from mlsgd_cli.core.strict_json import json_failure, json_line, strict
from mlsgd_cli.core.wording import as_flags, counted, flag, listing, printable, quoted, shown, spell_settings
