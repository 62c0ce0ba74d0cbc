"""The one error that users are meant to see."""


class InputError(Exception):
    """The input or the options are at fault. The text is a whole message; the CLI exits with code 2."""
