"""What the commands say on standard error: one line for each thing."""

import sys


def reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])  # str() of a KeyError adds quotes.
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    return str(error)


def say(message: str) -> None:
    print("kmlib:", *filter(None, map(str.strip, message.splitlines())), file=sys.stderr)
