"""The declared options as the command line shows them. `detmap.settings.catalog` checks their values."""

from collections import defaultdict

import click

from detmap.cli.terminal import silence
from detmap.settings.catalog import ENTRIES, Entry, flag

_FLAG_COLUMN = 28  # a longer flag has its help on the next line

# What each command's help leads with. A command's own options, which belong to no group, must be among them.
MOST_NEEDED = {
    "evaluate": ("protocol", "names", "score", "explain", "fail_under", "json", "report"),
    "compare": ("protocol", "names", "baseline", "max_drop", "markdown", "report"),
    "browse": ("images", "protocol", "names", "score", "port", "no_open"),
    "inspect": ("names", "images", "split", "json"),
    "convert": ("to", "truth", "names", "images", "class_map"),
}


def for_command(*commands: str) -> list[click.Parameter]:
    """Make the flags that a command takes, or that any of several takes."""
    return [_to_flag(entry) for entry in ENTRIES.values() if set(commands) & set(entry.entry_points)]


def _to_flag(entry: Entry) -> click.Option:
    """Make the flag of one option. Its value stays text until the catalog parses it."""
    kind = entry.kind
    if kind.metavar is None:
        return click.Option([flag(entry.name)], help=entry.help, callback=_given_or_none, is_flag=True)
    help_text = f"{entry.help} Repeatable." if kind.repeatable else entry.help
    return click.Option(
        [flag(entry.name)], help=help_text, callback=_given_or_none, metavar=kind.metavar, multiple=kind.repeatable
    )


def _given_or_none(context: click.Context, parameter: click.Parameter, value: object) -> object:
    """Turn an absent flag into None, so that a config file can still set it."""
    if parameter.name == "quiet" and value:
        silence()
    if value in (False, ()):
        return None
    return value


class Sectioned(click.Command):
    """A command whose help leads with its examples and the options that most people need. The others go by group."""

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the help, with the epilog's examples before the long list of options."""
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        self.format_epilog(ctx, formatter)
        self.format_options(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each option once: among the most needed, or else under its group's heading."""
        options = [parameter for parameter in self.params if isinstance(parameter, click.Option)]
        records = {str(option.name): option.get_help_record(ctx) for option in options}
        rows = {name: record for name, record in records.items() if record}
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        sections["Most needed"] = [rows.pop(name) for name in MOST_NEEDED[str(self.name)]]
        for name, row in rows.items():
            sections[ENTRIES[name].heading].append(row)
        for heading, section_rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(section_rows, col_max=_FLAG_COLUMN)
