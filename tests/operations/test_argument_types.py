"""An argument of the wrong type is named, and nothing is stored."""

import datetime as dt
import enum
import inspect
from pathlib import Path
from types import MappingProxyType
from typing import Any

import msgspec
import pytest

from nightrun import BadInput
from nightrun.client.local import every_operation
from nightrun.model.follows.messages import EventWait

OPERATIONS = {each.name: each for each in every_operation()}


@pytest.mark.parametrize(
    ("method", "args", "options", "message"),
    [
        ("submit", ["work:ok"], {"retry": True}, r"submit\(\): 'retry' takes a whole number, not True\."),
        ("submit", ["work:ok"], {"retry": 1.5}, "'retry' takes a whole number, not 1.5"),
        ("submit", ["work:ok"], {"locks": {"a": True}}, "'locks' takes .* the value for .*'a' is True"),
        ("submit", ["work:ok"], {"timeout": 60}, "'timeout' takes text, not 60"),
        ("submit", ["work:ok"], {"job_class": "D"}, "'job_class' takes 'A' or 'B' or 'C'"),
        (
            "submit",
            [],
            {"run": ["echo", 1]},
            "'run' takes a list in which each item is text, but item 2 is 1",
        ),
        ("submit", [], {"run": ["echo", b"x"]}, "item 2 is a value of type 'bytes'"),
        ("submit", ["work:ok"], {"after": object()}, "'after' takes a whole number or text or a list"),
        ("submit", ["work:ok", {1: "x"}], {}, "'params' takes a dict, but a key is 1"),
        ("submit_many", ["work:ok", [{}, {1: "x"}]], {}, "in item 2 a key is 1"),
        (
            "submit_many",
            ["work:ok", {"value": "x"}],
            {},
            "'params' takes a list in which each item is a dict",
        ),
        ("start", ["job"], {"alone": "no"}, "'alone' takes True or False, not the text 'no'"),
        ("wait", [1], {"timeout": dt.timedelta(seconds=5)}, "'timeout' takes a number"),
        ("wait", [[1, 2]], {}, "'run' takes a whole number or text"),
        ("get", [None], {}, "'run' takes"),
        ("cancel", [True], {}, "'run' takes"),
        ("raise_event", ["E", 5], {}, "'param' takes text, not 5"),
        ("keep_events", ["other", [EventWait(name="E", since=True)]], {}, "in item 1 'since' is True"),
    ],
)
def test_the_message_names_the_argument(system, method, args, options, message):
    with pytest.raises(BadInput, match=message):
        getattr(system.client, method)(*args, **options)
    assert system.runs() == []


def test_every_argument_of_every_operation_is_checked(system):
    for name, operation in OPERATIONS.items():
        _, *parameters = inspect.signature(operation.function).parameters.values()
        required = {each.name: None for each in parameters if each.default is each.empty}
        for each in (each for each in parameters if each.annotation is not Any):
            for wrong in (object(), [object()], b"x", True if each.annotation is not bool else "yes"):
                with pytest.raises(BadInput, match=rf"{name}\(\): '{each.name}' takes"):
                    getattr(system.client, name)(**{each.name: wrong} | required | {each.name: wrong})
    assert system.client.audit() == []


def test_whatever_stands_for_the_right_type_is_taken(system):
    class Name(enum.StrEnum):
        CLASS, KEY = "A", "value"

    class Count:
        def __index__(self):
            return 2

    client = system.client
    first = client.submit(run=("echo", Path("a/b")), job_class=Name.CLASS, retry=Count())
    sets = (MappingProxyType({Name.KEY: Path(each)}) for each in "xy")
    numbers = client.submit_many("work:ok", sets, after={first}, at=dt.date(2027, 1, 1))
    system.start()
    system.settle()
    assert (client.spool(first), client.get(first).job_class) == (b"a/b\n", "A")
    assert [client.wait(number, timeout=0).result for number in numbers] == ["x", "y"]


@pytest.mark.databases("sqlite", "postgres")
def test_what_could_not_be_read_back_is_not_stored(system):
    parallel = {"at_once": 2, "split": "a", "worklist": {"program": "work:ok", "params": {"a": {(1, 2): 3}}}}
    for options in ({"params": {"a": msgspec.Raw(b"{x")}}, {"parallel": parallel}):
        with pytest.raises(BadInput, match="cannot be stored"):
            system.client.submit(run=["true"], **options)
    assert system.runs() == []


def test_a_call_that_python_would_refuse_is_a_type_error(system):
    for args, options in [(["E"], {"name": "E"}), (["E"], {"colour": 1}), (["E", "p", "why"], {}), ([], {})]:
        with pytest.raises(TypeError):
            system.client.raise_event(*args, **options)


@pytest.mark.databases("sqlite", "postgres")
@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("submit('work:ok', retry=True)", "retry"),
        ("submit('work:ok', detached='no')", "detached"),
        ("attach(1)", "file"),
        ("attach(b'', name=5)", "name"),
        ("send(b'', name='a', to='a@example.com', body=b'x')", "body"),
    ],
)
def test_a_program_s_calls_are_checked_too(system, call, named):
    system.write("own.py", f"import nightrun\n@nightrun.program\ndef go(): nightrun.current().{call}")
    system.client.submit("own:go")
    system.start()
    system.settle()
    (run,) = system.runs()
    assert f"'{named}' takes" in run.message
