"""The two ways in which a command fails with one line and no traceback."""


class InputError(Exception):
    """The user's file, option or setting is wrong (exit 2). Name the file, place, cause and mend."""


class OperationError(Exception):
    """The input was fine but the job could not be done (exit 1): no broker, no agent, a refused request."""
