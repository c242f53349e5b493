"""The programs, called as a run would call them, and the schedule, played over simulated nights."""

from pathlib import Path

import orders
import pytest
import revenue

from nightrun import testing

JOBS = Path(__file__).with_name("jobs.yaml")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("customer,cents\nnorth,100\nnorth,250\n")
    return "orders.csv"


def test_a_day_that_is_loaded_twice_counts_once(file):
    for _ in range(2):
        assert testing.run(orders.post, {"path": file, "rows": "2"}, date="2027-03-01").result == {
            "documents": 2
        }
    testing.run(revenue.sum_up, date="2027-03-01")
    testing.run(orders.report, date="2027-03-01")
    assert Path("out/revenue-2027-03-01.txt").read_text() == "north 3.50\n"


def test_a_file_that_does_not_match_its_count_is_refused(file):
    with pytest.raises(ValueError, match="has 3 lines, but 2 orders"):
        testing.run(orders.post, {"path": file, "rows": 3})


def test_an_empty_day_is_reported_and_a_failed_one_is_not():
    nights = testing.play(
        JOBS,
        start="2027-03-01",
        days=3,
        files={f"2027-03-0{day} 01:30": f"in/orders-2027-03-0{day}.csv" for day in (1, 2, 3)},
        results={
            "load/count": {"rows": "2"},
            "load/post": {"documents": 2},
            "load/post@2027-03-02": {"documents": 0},
        },
        failures=["load/post@2027-03-03"],
    )
    assert list(nights.outcomes("transform").values()) == ["finished", "skipped", "predecessor"]
    assert list(nights.outcomes("report").values()) == ["finished", "finished", "predecessor"]


def test_a_late_file_is_alerted_and_still_loaded():
    night = testing.play(
        JOBS,
        start="2027-03-01",
        days=1,
        files={"2027-03-01 06:00": "in/orders-2027-03-01.csv"},
        results={"load/count": {"rows": "2"}, "load/post": {"documents": 2}},
    )
    assert ("late", "load") in [(alert.topic, alert.job) for alert in night.alerts]
    assert night.outcomes("report") == {"2027-03-01": "finished"}
