"""The warnings that mvframe gives, by what they ask of the user. Bad input raises ValueError or TypeError."""


class ReadingWarning(UserWarning):
    """Part of a file was left out, or read in a way that is worth a look."""


class OverlapWarning(UserWarning):
    """The tables do not all cover the same samples."""


class DataWarning(UserWarning):
    """Some values are unusual. The result allows for them, in the way that the message says."""


class ResultWarning(UserWarning):
    """The result is not quite what was asked for, such as fewer clusters."""
