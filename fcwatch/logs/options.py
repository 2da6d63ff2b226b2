"""The command-line options that decide what a log leaves in doubt. They override the profile's `log`."""

import functools
from collections.abc import Callable
from typing import Any, get_args

import click
import msgspec

from fcwatch.logs.layout import DateOrder, Decimal, LogLayout, TimeUnit


class LogOptions(msgspec.Struct, frozen=True):
    encoding: str | None = None
    decimal: Decimal | None = None
    sheet: str | None = None
    time: str | None = None
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    zone: str | None = None

    def over(self, layout: LogLayout) -> LogLayout:
        given = {key: value for key, value in msgspec.structs.asdict(self).items() if value is not None}
        return msgspec.structs.replace(layout, **given)


_OPTIONS = (
    click.option("--time", metavar="COLUMN", help="The log's time column."),
    click.option("--time-unit", type=click.Choice(get_args(TimeUnit)), help="Unit of a numeric time."),
    click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="How to read 01/02/2026."),
    click.option("--zone", metavar="ZONE", help="Zone of times that name none, such as Europe/Berlin."),
    click.option("--decimal", type=click.Choice(get_args(Decimal)), help="How to read 1,234."),
    click.option("--encoding", metavar="NAME", help="The log's text encoding, such as gb18030."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)


def log_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them as one argument, `options`."""

    @functools.wraps(command)
    def with_options(*args: Any, **kwargs: Any) -> Any:
        options = LogOptions(**{name: kwargs.pop(name) for name in LogOptions.__struct_fields__})
        return command(*args, options=options, **kwargs)

    for option in reversed(_OPTIONS):
        option(with_options)
    return with_options
