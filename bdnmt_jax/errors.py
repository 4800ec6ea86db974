"""The one exception that the command line shows without a traceback."""


class UserError(Exception):
    """A problem that the user can fix. The message names the file, line or key, and the remedy."""
