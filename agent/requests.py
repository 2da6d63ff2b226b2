"""Carries out operators' requests, and words the answers."""

import logging
from contextlib import suppress

import msgspec

from agent.clock import clocks
from agent.core.alarms import Refusal, latches
from agent.fleet import Fleet
from agent.setup import alarm_names
from agent.unit import Unit
from fcwatch.messages import OperatorRequest, Reply
from fcwatch.profile import SHUT_DOWN
from fcwatch.spelling import suggestion

MAX_REQUEST = 4_096  # bytes
MAX_SHELVE = 7 * 86_400.0  # seconds

log = logging.getLogger(__name__)


class _Envelope(msgspec.Struct):
    id: str = ""


def answer(fleet: Fleet, key: str, payload: bytes) -> Reply:
    """The reply to a request for one of the fleet's units."""
    if len(payload) > MAX_REQUEST:
        return Reply(id="", accepted=False, reason=f"a request may have at most {MAX_REQUEST} bytes")
    envelope = _Envelope()
    with suppress(ValueError, RecursionError):
        envelope = msgspec.json.decode(payload, type=_Envelope)
    try:
        request = msgspec.json.decode(payload, type=OperatorRequest)
    except ValueError as error:
        return Reply(id=envelope.id, accepted=False, reason=f"not a valid request: {error}")
    try:
        fleet.step()  # so that the operator acts on the newest state
        if request.request == "forget":
            outcome = _forget(fleet, key, request)
        elif key in fleet.units:
            outcome = _act(fleet.units[key], request)
        else:
            raise Refusal(f"{key} is no longer served; it can only be forgotten")
    except Refusal as refusal:
        return Reply(id=request.id, accepted=False, reason=str(refusal))
    return Reply(id=request.id, accepted=True, reason=outcome)


def _act(unit: Unit, request: OperatorRequest) -> str:
    board, name, operator = unit.board, _alarm_meant(unit, request), request.operator
    match request.request:
        case "acknowledge":
            changes = board.acknowledge(name, operator)
            if name and not changes and (name not in board.alarms or board.alarms[name].state == "normal"):
                raise Refusal(f"{name} is not raised")
            outcome = "acknowledged" if changes else "nothing waits for acknowledgement"
        case "reset":
            changes, outcome = board.reset(name, operator), "reset"
        case "shelve":
            if request.seconds is None or not 0 < request.seconds <= MAX_SHELVE:
                raise Refusal(f"give `seconds`, above 0 and at most {MAX_SHELVE:.0f} (7 days)")
            changes = board.shelve(name, request.seconds, clocks(), operator)
            outcome = f"shelved for {request.seconds:g} s"
            if name and board.profile.rule(name).action.type == SHUT_DOWN:
                outcome += "; that blocks its commands, but the alarm would still be raised"
        case _:
            changes, outcome = board.unshelve(name, operator), "unshelved"
    unit.announce(changes)
    return f"{', '.join(change.alarm for change in changes)}: {outcome}" if changes else outcome


def _alarm_meant(unit: Unit, request: OperatorRequest) -> str | None:
    name, known = request.alarm, [*alarm_names(unit.model.profile), *unit.board.alarms]
    if name is not None and name not in known:
        raise Refusal(f"{unit.plant} has no alarm {name!r}{suggestion(name, known)}")
    if request.occurrence is None:
        return name
    for alarm in unit.board.alarms.values():
        if alarm.occurrence == request.occurrence and name in (None, alarm.alarm):
            return alarm.alarm
    raise Refusal(f"the occurrence {request.occurrence!r} is not the current one; look at the alarm again")


def _forget(fleet: Fleet, key: str, request: OperatorRequest) -> str:
    if request.alarm is not None or request.occurrence is not None:
        raise Refusal("forget is for a whole unit; leave out the alarm and the occurrence")
    unit = fleet.units.get(key)
    for alarm in unit.board.alarms.values() if unit and unit.board.source == "live" else ():
        if latches(alarm) and alarm.state in ("unacknowledged", "latched"):
            mend = "reset" if alarm.state == "latched" else "acknowledge"
            raise Refusal(f"{alarm.alarm} calls for a shutdown; {mend} it first")
    fleet.forget(key, request.operator)
    log.info("%s: forgotten", key)
    if key in fleet.shared.setup.config.units:
        return "forgotten; take it out of the config too, or it returns at the next start"
    return "forgotten"
