"""YAML is read by the types that its keys expect."""

from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Meta, Struct, field

from nightrun.formats.typed_yaml import read_typed
from nightrun.model.errors import BadInput


class After(Struct):
    job: str
    when: Literal["finished", "failed"] = "finished"


class Sample(Struct, kw_only=True):
    text: str | None = None
    count: Annotated[int, Meta(ge=0)] = 0
    share: float = 0.0
    flag: bool = False
    either: str | int = ""
    kind: Literal["A", "B"] = field(name="class", default="A")
    after: str | list[str] | After | None = None
    locks: list[str] | dict[str, int] = []
    codes: dict[int, str] = {}
    free: Any = None
    members: "dict[str, Sample]" = {}


def read(text):
    return read_typed(text, Sample, "f.yaml")[0]


def refusal(text):
    with pytest.raises(BadInput) as error:
        read(text)
    return str(error.value)


@pytest.mark.parametrize("text", ["010", "NO", "1.10", "22:00", "2027-03-01", "1e3", "true", "0x1F"])
def test_text_stays_as_typed(text):
    assert read(f"{{text: {text}, free: [{text}]}}") == Sample(text=text, free=[text])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("count: 010", Sample(count=10)),
        ("share: 1.5", Sample(share=1.5)),
        ("flag: Yes", Sample(flag=True)),
        ("class: b", Sample(kind="B")),
        ("either: 5", Sample(either=5)),
        ("either: '5'", Sample(either="5")),
        ("after: a", Sample(after="a")),
        ("after: [a, b]", Sample(after=["a", "b"])),
        ("after: {job: a, when: FAILED}", Sample(after=After("a", "failed"))),
        ("locks: a", Sample(locks=["a"])),
        ("locks: {a: 2}", Sample(locks={"a": 2})),
        ("codes: {4: warn}", Sample(codes={4: "warn"})),
        ("free: [~, null, 'null', '']", Sample(free=[None, None, "null", ""])),
        ('text: "\\ud83d\\ude00"', Sample(text="\U0001f600")),
        (
            "members: {a: {members: {b: {count: 1}}}}",
            Sample(members={"a": Sample(members={"b": Sample(count=1)})}),
        ),
    ],
)
def test_a_value_is_read_by_its_type(text, expected):
    assert read(text) == expected


def test_own_keys_win_over_merged_ones_and_earlier_over_later():
    text = "members:\n  a: &a {text: a, count: 1}\n  b: &b {text: b, flag: on}\n  c: {count: 3, <<: [*a, *b]}"
    assert read(text).members["c"] == Sample(text="a", count=3, flag=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("clas: A", "unknown key 'clas'. Did you mean 'class'?"),
        ("share: 2", "'share' is repeated; it is also in line 1"),
        ("codes: {4: a, 04: b}", "4 is repeated"),
        ("text:", "the value is empty"),
        ("free: >5", 'such as ">5"'),
        ("free: >=5", "Text needs quotes"),
        ("free: !1500", "reads !1500 as a tag"),
        ("free: [!1500, 2]", "as a tag"),
        ("free: !!python/object/apply:os.getpid []", "as a tag"),
        ("text: {{ date }}", 'such as "{{ date }}"'),
        ("text: {{ date }}.csv", 'such as "{{ date }}"'),
        ("free: [a-{{ date }}]", 'such as "{{ date }}"'),
        ("text: *.csv", "put it in quotes"),
        ("text: [a]", "expected text, not a list"),
        ("count: 1.5", "expected a whole number, not '1.5'"),
        ("flag: maybe", "expected true or false"),
        ("class: D", "expected one of A, B, not 'D'"),
        ("after: {when: failed}", "the key 'job' is missing"),
        ("---\ncount: 1", "second YAML document"),
        ("\ttext: a", "Use spaces"),
        ("text:\xa0a\ncount: 1", "no-break space"),
        ('text: "a\ncount: 1\n', "not valid YAML"),
        ("locks: [a\ncount: 1\n", "not valid YAML"),
        ('text: "C:\\data"', "single quotes"),
        ('text: "\\ud83d"', "half of a character"),
        ("text: \x1b[0m", "control character U+001B"),
        ("free: &x [*x]", "no anchor &x above"),
        pytest.param("free: " + "[" * 100_000, "nested more than", id="deep"),
    ],
)
def test_a_fault_names_its_line(text, cause):
    message = refusal(f"share: 1\n{text}")
    assert message.startswith("f.yaml:2: ")
    assert cause in message
    assert "\n" not in message


def test_a_constraint_of_the_type_holds():
    assert ">= 0" in refusal("count: -1")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n"])
def test_an_empty_file_is_refused(text):
    assert refusal(text).endswith("the file is empty.")


def test_all_faults_come_in_one_message_up_to_a_cap():
    lines = refusal("".join(f"wrong{n}: 1\n" for n in range(500))).splitlines()
    assert [line.split(":")[1] for line in lines[:-1]] == [str(n) for n in range(1, 21)]
    assert "more errors" in lines[-1]


def test_aliases_cannot_multiply_or_nest_without_bound():
    wide = "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
    assert "aliases expand to more than" in refusal(f"free:\n- &a0 x\n{wide}")
    deep = "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(2000))
    assert "nested more than" in refusal(f"free:\n- &a0 x\n{deep}")


PIECES = [
    "free",
    "text",
    ": ",
    "\n",
    "  ",
    "- ",
    "<<",
    "&a ",
    "*a ",
    "%YAML 1.3",
    "%TAG",
    "---",
    "\\U99999999",
]


@given(st.lists(st.sampled_from([*PIECES, *"[]{},'\"!|>?#\t\r%\\"])).map("".join))
def test_any_text_gives_a_value_or_a_message(text):
    try:
        outcome = read(text)
    except BadInput as error:
        outcome = str(error)
    assert isinstance(outcome, Sample) or outcome.startswith("f.yaml:")
