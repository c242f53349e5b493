"""Files as Windows, word processors and people write them: the clean result, or the cause."""

import datetime as dt
import os

import pytest

from nightrun.formats.crontab import read_crontab
from nightrun.formats.ics import read_ics
from nightrun.formats.job_file import load_job_file, load_job_files, read_job_file
from nightrun.home import find_home
from nightrun.model.errors import BadInput
from nightrun.model.step import Secret
from nightrun.model.text_file import read_text
from nightrun.rules.sap_systems import with_profile
from nightrun.secrets.values import read_secret

ICS = (
    "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nDTSTART;VALUE=DATE:20271224\nSUMMARY:Büro\n"
    "END:VEVENT\nEND:VCALENDAR\n"
)


def crontab(text):
    return read_crontab(text, "cron", system=False, home_folder="/home/ada", zone="UTC")


KINDS = {
    "jobs.yaml": (
        "# Büro\njobs:\n  a:\n    shell: |\n      ls\n      pwd\n",
        lambda path: load_job_file(path).content,
    ),
    "nightrun.toml": ("# Büro\nwork_processes = 3\n", lambda path: find_home(path.parent).settings),
    "crontab": ("# Büro\n0 2 * * * ./backup\n", lambda path: crontab(read_text(path))),
    "closed.ics": (ICS, read_ics),
    "secret": ("Büro\nkey\n", lambda path: read_secret("env KEY", Secret(from_file=path.name), path.parent)),
    "profile": (
        "# Büro\nSAPSYSTEMNAME = C11\nSAPSYSTEM = 01\n",
        lambda path: with_profile({}, "", read_text(path)),
    ),
}


@pytest.mark.parametrize("name", KINDS)
def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path, name):
    (text, read), path = KINDS[name], tmp_path / name
    path.write_bytes(text.encode())
    clean = read(path)
    for saved in ("\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), text + "\r\n\n"):
        path.write_bytes(saved.encode())
        assert read(path) == clean, saved


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-16", "UTF-16"), ("cp1252", r":\d: this line is not UTF-8")]
)
def test_another_encoding_is_named(tmp_path, name, encoding, cause):
    text, read = KINDS[name]
    (tmp_path / name).write_bytes(text.encode(encoding))
    with pytest.raises(BadInput, match=cause):
        read(tmp_path / name)


def test_a_secret_keeps_its_blanks_and_loses_its_byte_order_mark(tmp_path):
    (tmp_path / "key").write_bytes("\ufeff päss \r\n".encode())
    assert os.fsencode(read_secret("", Secret(from_file="key"), tmp_path)) == " päss ".encode()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("  company: \u201c007\u201d", "typographic quotes"),
        ("  company: \u201e007\u201c", "typographic quotes"),
        ("  company: \u201ca: b\u201d", "typographic quotes"),
        ("  company: 007\xa0", "no-break space"),
        ("\xa0\xa0company: 007", "no-break space"),
        ("  company: \u200b007", "invisible character"),
        ("```", "Markdown fence"),
    ],
)
def test_what_pasting_leaves_in_a_job_file_is_named(line, cause):
    with pytest.raises(BadInput, match=f"j:3: .*{cause}"):
        read_job_file(f"vars:\n  a: b\n{line}\n", "j")


def test_a_line_of_spaces_at_the_top_of_a_block_is_named():
    with pytest.raises(BadInput, match=r"j:4: .*begins with a line of spaces"):
        read_job_file("vars:\n  a: |\n      \n    text\n", "j")


def test_typographic_characters_inside_text_or_straight_quotes_stay():
    texts = ["Ada\u2019s \u201cbig\u201d run", "5\xa0km", "\u201c007\u201d"]
    written = "vars: {{a: {}, b: {}, c: '{}'}}".format(*texts)
    assert list(read_job_file(written, "j").content.vars.values()) == texts


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("timezone = \u201cUTC\u201d", "typographic quotes"),
        ("work_processes =\xa04", "no-break space"),
        ("```toml", "Markdown fence"),
        (r'database = "sqlite:///data\jobs.db"', "backslashes goes in single quotes"),
        ('work_processes = "4"', "Leave out the quotes"),
        ('log_format = "JSON"', "Write 'text' or 'json'"),
    ],
)
def test_a_mistyped_setting_gets_its_way_out(tmp_path, line, cause):
    (tmp_path / "nightrun.toml").write_text(f"\n{line}\n")
    with pytest.raises(BadInput, match=f"toml:2: .*{cause}"):
        find_home(tmp_path)


def test_what_pasting_leaves_in_a_crontab_is_named():
    with pytest.raises(BadInput, match="cron:1: this line has a no-break space"):
        crontab("0\xa02 * * * ./backup")
    _, warnings = crontab("# \u201cfine\u201d\n0 2 * * * ./backup \u201ca b\u201d")
    assert warnings == ["cron:2: this line has typographic quotes. Use straight ones."]


def test_a_folder_s_job_files_are_found_in_any_letter_case(tmp_path):
    for name in ("A.YAML", "b.Yml", "c.yaml"):
        (tmp_path / name).write_text("jobs: {}")
    assert len(load_job_files([tmp_path])) == 3


def test_a_calendar_s_line_may_be_folded_inside_a_character(tmp_path):
    (tmp_path / "c.ics").write_bytes(ICS.encode().replace(b"\xc3\xbc", b"\xc3\r\n \xbc"))
    assert read_ics(tmp_path / "c.ics").names == {dt.date(2027, 12, 24): "Büro"}
