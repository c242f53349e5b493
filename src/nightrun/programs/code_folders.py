"""The folder that a job's `code` stands for, and the paths that lead into it."""

import os
from pathlib import Path


def resolve(home: Path, code: str) -> str | None:
    """Without links; None if there is no such folder.

    One within the home stays relative to that, since another machine's home may lie elsewhere.
    """
    real = Path(os.path.realpath(home / os.path.expanduser(code)))
    if not os.path.isdir(real):
        return None
    within = os.path.realpath(home)
    return os.path.join(".", real.relative_to(within)) if real.is_relative_to(within) else str(real)


def absolute(home: Path, folder: str) -> str:
    return str(home.absolute() / os.path.expanduser(folder))


def in_release(home: Path, path: str, code: str, folder: str) -> str:
    """A path that goes through the written `code` is led into the folder which that was resolved to."""
    whole, link = Path(absolute(home, path)), absolute(home, code)
    return str(Path(folder, whole.relative_to(link))) if whole.is_relative_to(link) else path


def executable(home: Path, name: str, code: str, folder: str) -> str:
    """A relative path counts from the folder. A bare name is still looked for on the PATH."""
    if "/" not in name:
        return name
    return in_release(home, name, code, folder) if os.path.isabs(name) else str(Path(folder, name))


def missing(home: Path, code: str) -> str:
    return f"there is no folder {absolute(home, code)}. Create it, or change 'code'."
