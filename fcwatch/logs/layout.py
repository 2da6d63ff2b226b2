"""What a profile says about how its plant's logs are laid out."""

from typing import Literal

import msgspec

TimeUnit = Literal["ns", "us", "ms", "s", "min", "h", "d", "excel"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]


class LogLayout(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each setting that is left out is read off the log; a log that leaves it in doubt is refused."""

    time: str = "time"
    """The column that holds the time."""
    date: str | None = None
    """The column that holds the date, where `time` holds only the time of day."""
    time_unit: TimeUnit | None = None
    """The unit of a time that is a plain number. `excel` is a spreadsheet's count of days."""
    date_order: DateOrder | None = None
    """The order of day, month and year in a date such as 01/02/2026."""
    zone: str = "UTC"
    """The IANA zone of times that name none, in logs and in telemetry."""
    label: str = "label"
    """The column that holds each row's state, where a log has one."""
    classes: dict[str, str] = {}
    """The class that each label stands for, where it is not the label itself."""
    encoding: str | None = None
    decimal: Decimal | None = None
    sheet: str | None = None
    """The sheet of a workbook."""
