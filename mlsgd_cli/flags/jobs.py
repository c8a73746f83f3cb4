"""Another name for `Settings.group`."""

from mlsgd_cli.settings.run import Group, Settings


def filled(group: type[Group], settings: Settings) -> Group:
    return settings.group(group)
