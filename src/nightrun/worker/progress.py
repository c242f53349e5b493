"""Pass a program's progress on to the pool."""

from collections.abc import Callable
from typing import Protocol

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.values import clean_text
from nightrun.rules.masking import Secrets


class Place(Protocol):
    def write_fraction(self, run: int, fraction: float) -> None: ...
    def write_text(self, text: str) -> None: ...


class Progress:
    """One step's. `open_place` and `announce` are called only if it tells any."""

    def __init__(
        self,
        run: int,
        secrets: Secrets | None,
        open_place: Callable[[], Place],
        announce: Callable[[], None],
    ) -> None:
        self._run = run
        self._secrets = secrets
        self._open_place = open_place
        self._announce = announce
        self._place: Place | None = None
        self._text: str | None = None

    def tell(self, done: float, total: float | None, text: str | None) -> None:
        try:
            fraction = float(done + 0 if total is None else done / total if total else done * 0 + 1)
        except (TypeError, ArithmeticError):
            fraction = -1.0
        # An estimated total may be passed, but a lone 50 is a percentage given by mistake.
        if not fraction >= 0 or (total is None and fraction > 1.000001):
            raise BadInput(
                f"progress({done!r}, {total!r}): give a fraction from 0 to 1, or how many are done and the total."
            )
        place = self._place or self._open_place()
        place.write_fraction(self._run, fraction if fraction < 1 else 1.0)
        if text is not None and text != self._text:
            self._text = text
            # Masked before it is cut, since half a secret would not be recognised.
            shown = self._secrets.mask_text(str(text)) if self._secrets else str(text)
            place.write_text(clean_text(shown, limits.PROGRESS_TEXT_LENGTH))
        if not self._place:
            self._place = place
            if text is None:
                place.write_text("")
            self._announce()
