from agent.core.recording import Recording


def diagnosed(model, times, values):
    return Recording(model).feed(times, values)


def raised(outcome):
    """The alarms that were raised, each once, in order."""
    return list(dict.fromkeys(finding.alarm for finding in outcome.findings if finding.active))


def first(outcome, alarm, active=True):
    return next(finding for finding in outcome.findings if (finding.alarm, finding.active) == (alarm, active))
