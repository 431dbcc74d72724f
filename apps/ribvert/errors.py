"""The one error that users see."""


class InputError(ValueError):
    """Input that ribvert cannot use. The message is one sentence that names the cause."""
