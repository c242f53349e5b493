"""Which workstation sapevt means by name=, nr= and an SAP profile."""

import re
from collections.abc import Mapping, Sequence

from nightrun.model.errors import BadInput
from nightrun.model.follows.workstation import Workstation, system_number

_KEYS = ("pf", "name", "nr")
_IN_PROFILE = {"name": "SAPSYSTEMNAME", "nr": "SAPSYSTEM"}


def read_words(words: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The event, and what names its system."""
    names, place = [], {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (equals and (key := key.lower()) in _KEYS):
            names.append(word)
        elif key in place or not value.strip():
            raise BadInput(f"{key}= is {'given twice' if key in place else 'empty'}. Give it one value.")
        else:
            place[key] = value
    if len(names) != 1:
        cause = f"{names[1][:80]!r} is none of pf=, name= and nr=" if names else "The event is missing"
        raise BadInput(f"{cause}. Write: sapevt EVENT [-p PARAM] [-t] [pf=FILE] [name=SID] [nr=NN]")
    return names[0], place


def with_profile(place: Mapping[str, str], file: str, text: str) -> dict[str, str]:
    found = {}
    for key, parameter in _IN_PROFILE.items():
        if values := re.findall(rf"(?m)^[ \t]*{parameter}[ \t]*=[ \t]*(\S+)", text):
            found[key] = values[-1]
            if place.get(key, values[-1]).upper().zfill(2) != values[-1].upper().zfill(2):
                raise BadInput(
                    f"{file} says {parameter} = {values[-1][:80]}, unlike {key}=. Keep one of them."
                )
    if "name" not in found and "name" not in place:
        raise BadInput(
            f"{file} names no system. Give it a line such as SAPSYSTEMNAME = C11, or add name=SID."
        )
    return {**place, **found}


def choose(workstations: Mapping[str, Workstation], sid: str | None, nr: str | None) -> str:
    """A workstation without an `nr` answers to every number of its system, but never to a number alone."""
    number = None if nr is None else system_number(nr)
    if nr is not None and number is None:
        raise BadInput(f"The system number {nr[:20]!r} is not one from 00 to 99.")

    def fits(name: str, each: Workstation) -> bool:
        if sid and sid.upper() not in (name.upper(), (each.sid or "").upper()):
            return False
        return bool(sid) if each.nr is None else number in (None, system_number(each.nr))

    fitting = [name for name, each in workstations.items() if fits(name, each)]
    given = " ".join(f"{key}={value[:80]}" for key, value in (("name", sid), ("nr", nr)) if value)
    if not fitting:
        raise BadInput(
            f"No system is known by {given}, so nothing was raised. In nightrun.toml, give a workstation that "
            "'sid' and 'nr'. This system's go under [workstations.LOCAL]."
        )
    if fitting[1:]:
        raise BadInput(
            f"{given} fits {' and '.join(fitting)}, so nothing was raised. Give name= and nr= of one."
        )
    return fitting[0]
