"""Read the values of `from_env` and `from_file`, also those that steps do not inherit."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.sizes import spell_size
from nightrun.model.step import Secret
from nightrun.model.text_file import decoded

# The variables that were taken out of this process's environment, so that no step inherits them.
WITHHELD: dict[str, str] = {}
# It names the variables with nightrun's own secrets, which a step under another user does not get.
PRIVATE_VARIABLES = "NIGHTRUN_PRIVATE_VARIABLES"
KEEPER_PID = "NIGHTRUN_KEEPER_PID"
DATABASE = "NIGHTRUN_DATABASE"


def withhold(names: Iterable[str]) -> None:
    for name in {*names} & os.environ.keys():
        WITHHELD[name] = os.environ.pop(name)
        if name == DATABASE:  # without it, a command would open another database
            os.environ[name] = with_masked_password(WITHHELD[name])


def with_masked_password(url: str) -> str:
    return re.sub(r"(://[^:@/]*:)[^@/]+(?=@)|(password=)[^&]+", r"\1\2***", url)


def withheld(name: str) -> str | None:
    """A process that a step has started finds nightrun's own secrets in the variables that the keeper began with."""
    if name in WITHHELD or name not in os.getenv(PRIVATE_VARIABLES, "").split():
        return WITHHELD.get(name)
    import psutil

    with suppress(psutil.Error, ValueError):
        return psutil.Process(int(os.getenv(KEEPER_PID, ""))).environ().get(name)
    return None


def read_secret(place: str, secret: Secret, home: Path) -> str:
    if secret.from_env is not None:
        source = f"the instance's variable {secret.from_env}"
        value = WITHHELD.get(secret.from_env, os.environ.get(secret.from_env))
        if value is None and (value := withheld(secret.from_env)) is None:
            # A command in an external step has only the secrets that its job names.
            also = ", and name it in the job's `env`" if "NIGHTRUN_RUN" in os.environ else ""
            raise BadInput(f"{place}: {source} is not set. Set it where `nightrun serve` starts{also}.")
    else:
        path = home / os.path.expanduser(secret.from_file or "")
        source = f"the file {path}"
        try:
            with open(path, "rb") as file:
                data = file.read(limits.SECRET_BYTES + 1)
        except OSError as error:
            raise BadInput(
                f"{place}: cannot read {source}: {error.strerror}. Provide it, or change `from_file`."
            ) from None
        if len(data) > limits.SECRET_BYTES:
            raise BadInput(
                f"{place}: {source} holds more than {spell_size(limits.SECRET_BYTES)}, "
                "which a variable cannot. Pass the file's path instead."
            )
        try:
            # As the locale spells these bytes, so that a process gets exactly them.
            value = os.fsdecode(decoded(data, path).rstrip("\n").encode())
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
    if not value.strip():
        raise BadInput(f"{place}: {source} is empty. Give it the secret's value.")
    return value
