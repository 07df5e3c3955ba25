"""The exception for invalid input, and two subclasses that a directory scan distinguishes."""


class InputError(ValueError):
    """A file, spectrum or type string is invalid. The message gives the cause in one line."""


class NotASpectrumError(InputError):
    """The file is valid but contains no spectrum: it is notes, a catalogue, a list or a model."""


class UnknownFormatError(InputError):
    """The file is empty, or is neither FITS, a batch file nor text."""
