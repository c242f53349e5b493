"""A job recovers with the night that was in trouble or a later one, and the alert names those still failed."""

import pytest

JOBS = """
jobs:
  load: {start: {time: "23:30"}, program: "work:need", params: {file: input}}
"""
CHAIN = """
jobs:
  load:
    start: {time: "23:30"}
    members: {read: {program: "work:need", params: {file: input}, notify: ops@example.com}}
"""


@pytest.fixture
def post(post):
    post.configure('[alerts]\ndefault = ["ops@example.com"]\n')
    return post


def start(system, **how):
    system.clock.advance(minutes=1)
    number = system.client.start("load", **how)
    system.settle()
    return number


@pytest.mark.parametrize("jobs", [JOBS, CHAIN], ids=["job", "chain"])
def test_last_months_backfill_is_no_recovery_of_tonight(system, post, jobs):
    system.apply(jobs)
    system.at("2027-03-01 23:30")
    tonight = system.client.get("load").id
    assert [subject.split()[-1] for subject in post.subjects()] == ["failed"]
    old = start(system, date="2027-02-01")
    assert post.subjects() == []
    system.write("input", "")
    system.client.restart(old)
    start(system, date="2027-02-02"), start(system, date="tomorrow"), start(system, no_deliver=True)
    assert post.subjects() == []
    system.client.restart(tonight)
    system.settle()
    assert post.subjects() == ["load has recovered"]
    assert "Still failed" not in post.server.received[-1].text


def test_a_later_night_says_which_are_still_failed(system, post):
    system.apply(JOBS.replace("program", "notify: {finished: [ops@example.com]}, program"))
    failed = []
    for day in (1, 2, 3):
        system.at(f"2027-03-0{day} 23:30")
        failed.append(system.client.get("load").id)
        post.deliver()
    system.write("input", "")
    system.client.repeat(failed[1])
    system.settle()
    assert post.subjects() == ["load finished"]
    system.at("2027-03-04 23:30")
    mails = post.deliver()
    assert sorted(mail["Subject"] for mail in mails) == [
        "[nightrun] load finished",
        "[nightrun] load has recovered",
    ]
    for mail in mails:
        assert (
            f"Still failed or missed: 2027-03-01 (run {failed[0]}), 2027-03-03 (run {failed[2]})."
            in mail.text
        )
        assert "nightrun days --from 2027-03-01 load" in mail.text


def test_a_backfill_in_time_is_no_recovery_of_a_late_night(system, post):
    system.apply("""
        jobs:
          load: {start: {time: "23:30"}, overlap: allow, program: "work:block", params: {gate: gate}}
          bill: {start: {after: load}, deadline: 1h, program: "work:ok"}
    """)
    system.at("2027-03-01 23:30")
    system.at("2027-03-02 00:31")
    assert post.subjects() == ["bill is late"]
    system.write("open", "")
    start(system, params={"gate": "open"}, date="2027-02-01")
    assert post.subjects() == []
    system.open_gate()
    assert post.subjects() == []
    system.at("2027-03-02 23:30")
    assert "bill has recovered" in post.subjects()
