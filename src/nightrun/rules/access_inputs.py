"""Which of a run's inputs an admin's job lets choose a command or an option, so that only an admin gives them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import to_builtins

from nightrun.model.follows.sap_options import LOCAL, read_follows
from nightrun.model.job import BUILT_IN, Definition, Job, Variants
from nightrun.model.start import OnEvent
from nightrun.model.trees.definition import Tree
from nightrun.rules.access import fields_set
from nightrun.rules.code_words import code_words, is_interpreter, is_wrapper
from nightrun.rules.command_line import words
from nightrun.rules.resolving import with_members
from nightrun.rules.templates.inspecting import is_templated, used_names

_HARMLESS = ("shell", "sql", "where")  # not templated, or with each template bound as one value


class CommandInputs(NamedTuple):
    params: frozenset[str]
    event: bool
    everything: bool  # any input may, as by way of a result

    def among(self, names: list[str]) -> list[str]:
        return [name for name in names if self.everything or name in self.params]


def command_inputs(definition: Definition) -> CommandInputs:
    """A chain counts as a whole, since it hands its parameters and its event down."""
    return _command_inputs(definition.job, definition.variants, templated=definition.saved)


def tree_command_inputs(tree: Tree, variants: Variants) -> bool:
    """A tree's parameters shape its tasks, whose fields are parameters again, so any may reach anywhere."""
    found = _command_inputs(tree, variants, templated=True)
    return found.everything or bool(found.params)


def _command_inputs(written: Job | Tree, variants: Variants, *, templated: bool) -> CommandInputs:
    sensitive: list[Any] = []
    layers = [params for named in variants.values() for params in named.values()]
    built_in = False
    for path, content, allowed in fields_set(written):
        if path[-1] == "params":
            layers.append(content)
        elif path[-1] == "program":
            built_in |= content.startswith(BUILT_IN)  # nightrun's own work on its files and history
        elif path[-1] == "run":
            sensitive += _deciding_words(words(content))
        elif not allowed and path[-1] not in _HARMLESS:
            sensitive.append(to_builtins(content))
    if not templated:  # what was submitted is literal
        sensitive = []
    names: set[str] = set()
    while new := used_names("params", sensitive) - names:
        names |= new
        sensitive += [layer[name] for layer in layers for name in new if name in layer]
    everything = built_in or bool(used_names("results", sensitive))
    return CommandInputs(frozenset(names), everything or bool(used_names("event", sensitive)), everything)


def readers(job: str, in_force: Iterable[Definition]) -> list[Definition]:
    """The jobs that read a job's result, and those that read theirs, since each may pass on what it is given."""
    direct = defaultdict(list)
    for each in in_force:
        for need in each.job.predecessors:
            if need.job in each.results:
                direct[need.job].append(each)
    found: dict[str, Definition] = {}
    names = [job]
    for name in names:  # it grows meanwhile
        new = {each.name: each for each in direct[name] if each.name not in found}
        found |= new
        names += new
    return list(found.values())


def awaited_events(job: Job) -> list[OnEvent]:
    """Those of this system that it or a member waits for."""
    starts = [each.start for each in with_members(job) if each.start]
    followed = (read_follows(start.follows) for start in starts if start.follows)
    return [
        *(start.on_event for start in starts if start.on_event),
        *(OnEvent(name=event.name, param=event.param) for where, event in followed if where == LOCAL),
    ]


def _deciding_words(line: list[str]) -> Iterator[str]:
    executable, *arguments = line
    name = os.path.basename(executable)
    has_script = bool(arguments) and not (arguments[0].startswith("-") or is_templated(arguments[0]))
    if is_templated(executable) or is_wrapper(name) or (is_interpreter(name) and not has_script):
        yield from line
    yield from code_words(line)
    # A value cannot make an argument begin with '-', but after one it would spell the option's name.
    yield from (word for word in arguments if word.startswith("-") and "=" not in word.partition("{{")[0])
