"""A config and its command line, checked and with every model loaded: all that an agent runs on."""

import hashlib
import os
import re
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from agent.config import CONFIG_FORMAT, MAX_NAME, Config, UnitSettings, is_name
from agent.core.mitigation import NEVER_COMMANDED
from agent.telemetry.mapped import MappedDecoder
from fcwatch.broker import Broker
from fcwatch.errors import InputError
from fcwatch.model import Model, load_model
from fcwatch.profile import BUILT_IN, INSPECT, Profile
from fcwatch.spelling import suggestion
from fcwatch.yaml_file import YamlFile

Fault = Callable[[tuple[str | int, ...], str], InputError]


@dataclass(frozen=True)
class Setup:
    config: Config
    agent: str
    broker: Broker
    state_dir: Path
    plants: dict[str, Model]
    own_models: dict[str, Model]

    def model(self, key: str) -> Model | None:
        """The model of `<plant>/<unit>`; None for a unit that this agent does not serve."""
        plant, _, unit = key.partition("/")
        if not is_name(unit) or self.filters.isdisjoint(("+/+", f"{plant}/+", f"+/{unit}", key)):
            return None
        return self.own_models.get(key) or self.plants.get(plant)

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """By plant: that of its general model, if it has one."""
        return {
            model.profile.name: model.profile for model in (*self.own_models.values(), *self.plants.values())
        }

    @cached_property
    def plant_names(self) -> tuple[str, ...]:
        return tuple(sorted(self.profiles))

    @cached_property
    def filters(self) -> frozenset[str]:
        """With no overlap, for which a broker may deliver a message twice."""
        if "+/+" in self.config.serve:
            return frozenset({"+/+"})
        pairs = {tuple(item.split("/")) for item in (*self.config.serve, *self.config.units)}
        spelt = {(name, unit) for plant, unit in pairs for name in self.plant_names if plant in (name, "+")}
        return frozenset(
            f"{plant}/{unit}" for plant, unit in spelt if unit == "+" or (plant, "+") not in spelt
        )

    def mapped_decoder(self, index: int) -> MappedDecoder:
        source = self.config.sources[index]
        profile = self.profiles.get(source.plant)
        if profile is None:
            raise ValueError(_no_model(source.plant, self.plant_names))
        return MappedDecoder(source, profile, max_units=self.config.limits.units)


@dataclass(frozen=True)
class Launch:
    """The command line. Its options win over the config, whose paths start at its own folder."""

    path: Path | None = None
    models: tuple[str, ...] = ()
    state_dir: Path | None = None
    broker: Mapping[str, str] = field(default_factory=dict)

    def load(self) -> Setup:
        config, fault = self._read()
        state_dir = self._state_dir(config)
        agent = config.agent if config.agent is not None else _default_agent(state_dir)
        if not is_name(agent):
            raise fault(("agent",), f"use 1 to {MAX_NAME} printable characters, with no /, + or #")
        plants = self._plants(config, fault)
        own = self._own_models(config, fault)
        setup = Setup(config, agent, self._broker(config, fault), state_dir, plants, own)
        _check(setup, fault)
        return setup

    def find_state_dir(self) -> Path:
        return self._state_dir(self._read()[0])

    def _read(self) -> tuple[Config, Fault]:
        if self.path is None:
            return Config(), lambda _keys, message: InputError(message)
        document = YamlFile.read(self.path, CONFIG_FORMAT)
        return document.convert(Config), document.error

    def _beside(self, name: str) -> Path:
        return (self.path.parent if self.path else Path()) / os.path.expanduser(name)  # noqa: PTH111 (never raises)

    def _state_dir(self, config: Config) -> Path:
        if self.state_dir:
            return self.state_dir
        if config.state_dir:
            return self._beside(config.state_dir)
        if given := os.environ.get("STATE_DIRECTORY"):  # systemd's
            return Path(given.split(":")[0])
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "fcwatch"

    def _broker(self, config: Config, fault: Fault) -> Broker:
        try:
            broker = Broker(url=config.broker) if isinstance(config.broker, str) else config.broker
        except ValueError as error:
            raise fault(("broker",), str(error)) from None
        names = (name for name in broker.__struct_fields__ if name.endswith("_file"))
        files = {name: str(self._beside(file)) for name in names if (file := getattr(broker, name))}
        broker = replace(broker, **{**files, **self.broker})
        broker.check_credentials()
        return broker

    def _model(self, name: str, keys: tuple[str | int, ...], fault: Fault) -> Model:
        try:
            return load_model(name if name in BUILT_IN else str(self._beside(name)))
        except InputError as error:
            raise fault(keys, str(error)) from None
        except OSError as error:
            raise fault(keys, f"{error.filename}: {error.strerror}") from None

    def _plants(self, config: Config, fault: Fault) -> dict[str, Model]:
        names = config.models if config.models is not None else () if self.models else BUILT_IN
        listed = [self._model(name, ("models", index), fault) for index, name in enumerate(names)]
        given = [load_model(name) for name in self.models]
        for models in (listed, given):
            plants = [model.profile.name for model in models]
            if twice := next((plant for plant in plants if plants.count(plant) > 1), None):
                message = (
                    f"two models for the plant {twice!r}; keep one, or give each to a unit in the config"
                )
                raise fault(("models",), message) if models is listed else InputError(f"--model: {message}")
        return {model.profile.name: model for model in (*listed, *given)}

    def _own_models(self, config: Config, fault: Fault) -> dict[str, Model]:
        loaded: dict[str, Model] = {}
        for key, unit in config.units.items():
            if unit.model is not None and unit.model not in loaded:
                loaded[unit.model] = self._model(unit.model, ("units", key, "model"), fault)
        return {key: loaded[unit.model] for key, unit in config.units.items() if unit.model is not None}


def alarm_names(profile: Profile) -> list[str]:
    return list(dict.fromkeys((*profile.alarms, *NEVER_COMMANDED)))


def _default_agent(state_dir: Path) -> str:
    """The same at each start, yet different for two gateways that are both called raspberrypi."""
    machine = Path("/etc/machine-id")
    identity = (machine.read_bytes() if machine.is_file() else b"") + os.fsencode(state_dir.resolve())
    host = re.sub(r"[^\w-]", "-", socket.gethostname().split(".")[0])
    return f"{host}-{hashlib.sha256(identity).hexdigest()[:6]}"


def _no_model(plant: str, plants: tuple[str, ...]) -> str:
    return f"no model for the plant {plant!r}{suggestion(plant, plants) or '; add one to `models`'}"


def _check(setup: Setup, fault: Fault) -> None:
    config = setup.config
    for index, item in enumerate(config.serve):
        levels = item.split("/")
        if len(levels) != 2 or not all(level == "+" or is_name(level) for level in levels):
            raise fault(("serve", index), f"{item!r} is not PLANT/UNIT, where + stands for any")
        if levels[0] not in ("+", *setup.plant_names):
            raise fault(("serve", index), _no_model(levels[0], setup.plant_names))
    for key, unit in config.units.items():
        if key.count("/") != 1 or not all(map(is_name, key.split("/"))):
            raise fault(("units", key), "name a unit as PLANT/UNIT, with no + or #")
        _check_unit(setup, key, unit, fault)
    if not setup.plant_names or not setup.filters:
        raise fault(
            ("serve" if setup.plant_names else "models",), "nothing is left to serve; list at least one"
        )
    for index in range(len(config.sources)):
        try:
            setup.mapped_decoder(index)
        except ValueError as error:
            raise fault(("sources", index), str(error)) from None


def _check_unit(setup: Setup, key: str, unit: UnitSettings, fault: Fault) -> None:
    plant = key.partition("/")[0]
    model = setup.own_models.get(key) or setup.plants.get(plant)
    if model is None:
        raise fault(("units", key), _no_model(plant, tuple(setup.plants)))
    profile = model.profile
    if profile.name != plant:
        raise fault(("units", key, "model"), f"this model is for the plant {profile.name!r}, not {plant!r}")
    mapped = any(source.plant == plant for source in setup.config.sources)
    if mapped and list(profile.signals) != list(setup.profiles[plant].signals):
        raise fault(("units", key, "model"), f"with `sources`, all models of {plant} need the same signals")
    alarms = alarm_names(profile)
    for name in unit.alarms:
        if name not in alarms:
            mend = suggestion(name, alarms) or f"; it has {', '.join(alarms)}"
            raise fault(("units", key, "alarms", name), f"{plant} has no such alarm{mend}")
    actions = sorted(
        {rule.action.type for name, rule in profile.alarms.items() if name not in NEVER_COMMANDED} - {INSPECT}
    )
    for index, action in enumerate(unit.actuate):
        if action not in actions:
            mend = suggestion(action, actions) or f"; it has {', '.join(actions) or 'none'}"
            raise fault(("units", key, "actuate", index), f"{plant} has no command {action!r}{mend}")
    if unit.actuate and not (model.fitted_to_unit or unit.simulated):
        raise fault(
            ("units", key, "actuate"),
            "commands need a model trained or calibrated on this unit; see `fcwatch calibrate`",
        )
