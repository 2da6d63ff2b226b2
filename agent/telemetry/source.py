"""An entry of the config's `sources`: where another publisher's messages keep each thing."""

import re
from typing import Annotated, Literal

import msgspec

from fcwatch.profile import Section
from fcwatch.profile_file import TOPIC_LEVEL

Shape = Literal["flat", "value", "telegraf", "kepware", "neuron", "neuron-tags"]
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Keys(Section, frozen=True):
    """Where things are in a message. A dot steps into an object; "" means that there is no such key."""

    records: str | None = None
    """A list of records, where a message holds several."""
    time: str | None = None
    """The record's time."""
    values: str | None = None
    """An object of tags and values or, if `tag` is given, a list of entries. Without it, the record."""
    errors: str | None = None
    """An object or list that names failed tags."""
    tag: str | None = None
    """An entry's tag."""
    value: str | None = None
    """An entry's value."""
    value_time: str | None = None
    """An entry's own time."""
    quality: str | None = None
    """The quality of an entry or a record."""


_SHAPES: dict[Shape, tuple[Keys, str]] = {
    "flat": (Keys(time="time"), "s"),
    "value": (Keys(), "s"),
    "telegraf": (Keys(records="metrics", time="timestamp", values="fields"), "s"),
    "kepware": (
        Keys(time="timestamp", values="values", tag="id", value="v", value_time="t", quality="q"),
        "ms",
    ),
    "neuron": (Keys(time="timestamp", values="values", errors="errors"), "ms"),
    "neuron-tags": (Keys(time="timestamp", values="tags", tag="name", value="value"), "ms"),
}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class TelemetrySource(Section, frozen=True, kw_only=True):
    topic_pattern: str = msgspec.field(name="topic")
    """An MQTT filter, in which a whole level may be `{unit}` or `{tag}`."""
    plant: str
    shape: Shape
    unit: str | None = None
    """The unit's name, in which `{tags.host}` stands for that key of the record."""
    tag_pattern: str = "{tag}"
    """What surrounds the profile's column in a tag, as in `Plc.{unit}.{tag}`."""
    keys: Keys = Keys()
    """Those that differ from the shape's."""
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    good: tuple[str, ...] = ("true", "good", "192")
    """The qualities to trust. 192 is OPC DA's."""
    hold: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 0
    """Seconds for which a value stands if no other comes, for tags that are sent only on change."""

    def __post_init__(self) -> None:
        levels = self.topic_pattern.split("/")
        named = [level for level in levels if re.search(r"[{}]", level)]
        if len(set(named)) < len(named) or not set(named) <= {"{unit}", "{tag}"}:
            raise ValueError("in a topic, {unit} and {tag} each take one whole level, at most once")
        wild = [level for level in levels if len(level) > 1 and re.search(r"[+#]", level)]
        if wild or "#" in levels[:-1] or not self.topic_pattern.isprintable() or not self.topic_pattern:
            raise ValueError("the topic is not an MQTT filter: + and # take a whole level, and # comes last")
        if sorted(PLACEHOLDER.findall(self.tag_pattern)) not in (["tag"], ["tag", "unit"]):
            raise ValueError("tag_pattern holds {tag} once, and may hold {unit}")
        if ("{unit}" in levels) + ("{unit}" in self.tag_pattern) + (self.unit is not None) != 1:
            raise ValueError("name the unit in one way: `unit`, or {unit} in the topic or the tag_pattern")
        if self.unit is not None and not TOPIC_LEVEL.fullmatch(PLACEHOLDER.sub("x", self.unit)):
            raise ValueError("a unit's name has up to 64 letters, digits and _ . -")
        if ("{tag}" in levels) != (self.shape == "value"):
            raise ValueError("{tag} in the topic and `shape: value` go together")
        if self.all_keys.tag and not self.all_keys.value:
            raise ValueError("keys.tag needs keys.value")

    @property
    def topic(self) -> str:
        """The filter to subscribe to."""
        return PLACEHOLDER.sub("+", self.topic_pattern)

    @property
    def all_keys(self) -> Keys:
        own = {name: key for name, key in msgspec.structs.asdict(self.keys).items() if key is not None}
        return msgspec.structs.replace(_SHAPES[self.shape][0], **own)

    @property
    def ticks_per_second(self) -> int:
        return _TICKS[self.time_unit or _SHAPES[self.shape][1]]
