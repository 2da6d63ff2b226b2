"""What a profile says about how its plant's logs are laid out."""

import msgspec


class LogLayout(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    time: str = "time"
    """The column that holds the time."""
    label: str = "label"
    """The column that holds each row's state, where a log has one."""
    zone: str = "UTC"
    """The IANA zone of times that name none, in logs and in telemetry."""
