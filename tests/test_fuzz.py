"""Whatever is typed, a parser gives a value that can be used, or a clear error.

Right samples are damaged at random. For a long run: NIGHTRUN_FUZZ_ROUNDS=100000 pytest tests/test_fuzz.py
"""

import datetime as dt
import os
import random
import re
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import pytest

from nightrun.checks.programs import Installed
from nightrun.checks.review import Review
from nightrun.checks.starts import check_start
from nightrun.formats.crontab import read_crontab
from nightrun.formats.ics import read_ics
from nightrun.formats.job_file import read_job_file, write_job_file
from nightrun.home import find_home
from nightrun.model.errors import BadInput
from nightrun.model.follows import sap_options
from nightrun.model.parallel import RowSource
from nightrun.model.sizes import parse_size
from nightrun.model.start import Start
from nightrun.rules import command_line, return_codes, sap_systems
from nightrun.rules.templates import inspecting, names, rendering
from nightrun.rules.trees.task_filter import TaskFilter
from nightrun.selections.selection import Selection
from nightrun.sources.csv_file import csv_rows
from nightrun.timing import durations, wall_clock, windows
from nightrun.timing.recurrence import Recurrence

ROUNDS = int(os.environ.get("NIGHTRUN_FUZZ_ROUNDS", "300"))
ZONE, NOW = ZoneInfo("Europe/Berlin"), 1_800_000_000.0
ODD = [
    *" \t\n\r\0\x1c\x85\xa0\u2028\ufeff\udc80\u0663\u00b2\u0130\u017f\u201c😀'\"\\/*+-!#%&|<>=.,:;@$~()[]{}0",
    *(
        "",
        "..",
        "{{",
        "}}",
        "-1",
        "00",
        "31",
        "60",
        "9999",
        "0001",
        "9" * 19,
        "9" * 5000,
        "1e999",
        "1e-999999",
    ),
    *("nan", "inf", "null", "(" * 400, "[" * 400, "-" * 400),
]


def damaged(samples, chance):
    pieces = re.findall(r"[^\W\d]+|\d+|.", chance.choice(samples), re.DOTALL)
    for _ in range(chance.choice((1, 1, 2, 4))):
        donor = ODD if chance.random() < 0.5 else re.findall(r"\w+|.", chance.choice(samples), re.DOTALL)
        at = chance.randrange(len(pieces) + 1)
        pieces[at : at + chance.choice((0, 1, 1, 3))] = [chance.choice(donor)]
    return "".join(pieces)


def duration(text):
    durations.spell(durations.seconds(text))


def moment(text):
    wall_clock.local(wall_clock.parse_moment(text, ZONE, NOW), ZONE)


def window(text):
    opens, closes = windows.window_at(text, ZONE, NOW)
    assert opens <= closes


def deadline(text):
    windows.check_deadline(text)
    assert windows.deadline_after(text, ZONE, NOW) >= NOW


def start(text):
    written = Start(
        **dict(zip(("cron", "at", "time", "every", "until"), map(or_none, text.split(";")), strict=False))
    )
    if written.timed and not check_start(written, ZONE):
        due = Recurrence(written, ZONE, NOW).next_after(NOW)
        assert due is None or due > NOW


def or_none(text):
    return text or None


def selection(text):
    for kind, value in ((int, 5), (float, 0.5), (Decimal, 5), (dt.date, dt.date(2027, 1, 5)), (str, "a")):
        with suppress(BadInput):
            read = Selection(text, kind)
            again = Selection(msgspec.json.decode(msgspec.json.encode(read.as_json())), kind)
            assert (again, value in again) == (read, value in read)
            read.sql("key", "sqlite"), read.sql("key", "postgresql")


def task_filter(text):
    only = TaskFilter({"n": text.split(",")})
    for value in ("5", '"010"', "1.5", "null", "true", "[1]"):
        only.admits(f'{{"n": {value}}}')


def crontab(text):
    for system in (False, True):
        with suppress(BadInput):
            content, _ = read_crontab(storable(text), "f", system=system, home_folder="/h", zone="UTC")
            written = write_job_file(content)
            try:
                assert read_job_file(written, "f").content == content
            except BadInput as error:
                raise AssertionError(written) from error


def template(text):
    due = wall_clock.local(NOW, ZONE)
    inspecting.problems(text, names.Known(params=["n", "list"], vars=["out"], results=["a"]))
    values = {"params": {"n": 3, "list": [1, "2"]}, "vars": {"out": "/x"}, "results": {"a": {"rows": [4]}}}
    context = names.Context(date=due.date(), due=due, **values)
    rendering.render_value(text, context), rendering.render_argument(text, context)


def job_file(text):
    Review([read_job_file(storable(text), "f")], {}, Installed(None), "UTC")


def follows(text):
    read = sap_options.read_follows(text)
    assert sap_options.followed_by(sap_options.awaits_of(read)).event[:2] == read.event[:2]


def sapevt(text):
    _, place = sap_systems.read_words(text.split(" "))
    place = sap_systems.with_profile(place, "f", "SAPSYSTEMNAME = C11")
    with suppress(BadInput):
        sap_systems.choose({}, place.get("name"), place.get("nr"))


def r3batch(text):
    sap_options.dependency_of(sap_options.read_options(text, ("-t", "-evtid", "-evtpar")))


def storable(text):
    """Text from a file has no surrogates."""
    return text.encode(errors="replace").decode()


def from_file(name, read):
    def parse(text):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(text.encode(errors="surrogateescape"))
            read(Path(folder, name))

    return parse


def table(path):
    found = csv_rows(path, RowSource(csv=path.name), ["key"])
    for row in found.each():
        for field, text in enumerate(row):
            with suppress(BadInput):
                found.number(field, text or "0"), found.date(field, text or "0")


PARSERS = {
    "duration": (duration, ["90s", "1h30m", "2 weeks", "1.5h", "1d12h"]),
    "size": (parse_size, ["512MB", "1.5 GiB"]),
    "moment": (
        moment,
        [
            "2027-03-28 02:30",
            "1 March 2027 2:30 pm",
            "20270301T0200Z",
            "tomorrow 06:00",
            "+1mo",
            "2027-03-01T02:00:00.5+01:00",
        ],
    ),
    "window": (window, ["22:00-06:00", "10pm - 6:30 am"]),
    "deadline": (deadline, ["06:00", "6 am", "4h", "1d"]),
    "start": (
        start,
        [
            "*/5 2-4 1,L jan-mar mon#2",
            "0 2 LW * 5L",
            "@daily",
            ";2027-01-31 02:00;;1mo;2028-01-01",
            ";;02:00;15m",
        ],
    ),
    "selection": (
        selection,
        [
            "1000..1999",
            "!>=0.5",
            "A*#+",
            "2027-01-01..2027-01-31",
            '["1", {"sign": "E", "option": "BT", "low": 1, "high": 9}]',
        ],
    ),
    "task filter": (task_filter, ["1..10,!5", ">=1.5", "A*,010"]),
    "crontab": (
        crontab,
        [
            'MAILTO="a@example.com"\nCRON_TZ=UTC\n# note\n*/5 1-3 * * mon root cd /x && ./a.sh \\% %in\n',
            "A = 'b'\n@reboot /bin/true",
        ],
    ),
    "command line": (command_line.words, ['rsync -a \'a b\' "c \\" d" e\\ f {{ vars.out }}/x \\\n y']),
    "template": (
        template,
        [
            "a{{ date | add(days=-params.n, months=1) | month_end | strftime('%Y %-d') }}",
            "{{ params.list | selection }}",
            "{{ results.a['rows'][0] }} {{ vars.out }} {{ due.year }} {{ '{{' }}",
        ],
    ),
    "job file": (
        job_file,
        [
            "jobs:\n  a: &a\n    start: {time: '02:00', every: 2d, window: 01:00-05:00}\n    shell: |\n"
            "      ls\n  b: {<<: *a, retry: {times: 2, delay: 5m}, memory: 1GB, ok: RC<4}\n",
            "locks: {l: 2}\nmodes: {day: {from: '06:00', work_processes: 4}}\njobs: {c: {locks: {l: 1}, "
            "members: {a: {run: ls}, b: {start: {after: a}, run: [ls, '{{ date }}']}}}}",
            "calendars: {de: {workdays: [mon], closed: [2027-12-24]}}\njobs: {a: {calendar: de, "
            "start: {workday: -1, time: '22:00'}, run: ls, env: {A: {from_file: x}}}}",
            'vars: {v: "\\u00e9"}\ntrees: {t: {activities: {a: {run: ls, tasks: {csv: t.csv, '
            "encoding: cp1252}}, b: {after: a, shell: ls, tasks: {csv: '{{ vars.v }}'}}}}}",
        ],
    ),
    "follows": (follows, ["SAPWS::\"-evtid NAME -evtpar 'a b' -commit\""]),
    "sapevt": (sapevt, ["STOCK_READY name=C11 nr=00 pf=/x"]),
    "r3batch": (r3batch, [" -t CE -evtid NAME -evtpar 'a b'"]),
    "return codes": (lambda text: return_codes.accepts(text, 4), ["(RC=0) OR (RC>=4 AND NOT RC!=8)"]),
    "settings": (
        from_file("nightrun.toml", lambda path: find_home(path.parent)),
        [
            'timezone = "UTC"\nlease = "2m"\nscheduler_interval = 60\n[mail]\nhost = "a"\nport = 25\n'
            'from = "a@example.com"\n[contacts]\nops = [\n"a@example.com", "https://example.com/x"]\n',
            '[web]\nport = 8432\n[sources]\nerp = "sqlite:///e.db"\n[workstations.W]\n'
            'url = "https://example.com:8432"\ntoken = {from_env = "T"}\nnr = "00"\n',
        ],
    ),
    "csv": (
        from_file("a.csv", table),
        ['Title\n\nkey;n;day\n007;"1.234,5";01/02/2027\n8;2;31/01/2027 6:00\nTotal;1236,5\n'],
    ),
    "calendar": (
        from_file("a.ics", read_ics),
        [
            "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nDTSTART;VALUE=DATE:20271224\nDURATION:P2D\n"
            "RRULE:FREQ=YEARLY;COUNT=3;INTERVAL=2;BYMONTH=12\nEXDATE:20291224\nEND:VEVENT\n"
            "BEGIN:VEVENT\nDTSTART;TZID=Europe/Berlin:20270501T000000\nDTEND:20270502T220000Z\nEND:VEVENT\n"
            "END:VCALENDAR\n"
        ],
    ),
}
SLOW = ("job file", "crontab", "calendar")


@pytest.mark.parametrize("name", PARSERS)
def test_only_clear_errors_come_out(name):
    (parse, samples), chance = PARSERS[name], random.Random(name)
    for sample in samples:
        parse(sample)
    for _ in range(ROUNDS // 3 if name in SLOW else ROUNDS):
        text = damaged(samples, chance)
        try:
            with suppress(BadInput):
                parse(text)
        except Exception as error:
            error.add_note(f"The input was {text!r}")
            raise
