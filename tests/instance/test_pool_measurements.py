import time

import pytest

from nightrun.instance import measurements, pulses
from nightrun.model.limits import MIB

HOLD = "data = b'x' * (100 * 2**20)"
BURN = "start = time.process_time()\nwhile time.process_time() < start + 0.3: pass"


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(pulses, "FIRST_USAGE_SECONDS", 0.05)
    monkeypatch.setattr(measurements, "FIRST_USAGE_SECONDS", 0.05)
    monkeypatch.setattr(measurements, "USAGE_SECONDS", 0.05)


def test_cpu_and_peak_memory_are_each_step_s_own(driver):
    heavy = driver.call(f"{HOLD}\n{BURN}").report
    light = driver.call("pass").report
    assert heavy.cpu_seconds >= 0.29 > light.cpu_seconds
    assert heavy.peak_memory > 100 * MIB > light.peak_memory


def test_a_million_calls_give_few_pulses_and_the_last_one(driver):
    start = time.monotonic()
    run = driver.call("run = nightrun.current()\nfor n in range(10**6): run.progress(n + 1, 10**6, 'rows')")
    assert (run.pulses[-1].progress, run.pulses[-1].text) == (1, "rows")
    assert len(run.pulses) <= 3 + 1.2 * (time.monotonic() - start)
    assert [
        (pulse.progress, pulse.text) for pulse in driver.call("nightrun.current().progress(0.25)").pulses
    ] == [(0.25, None)]


def test_progress_arrives_without_a_further_call(driver):
    body = "run = nightrun.current(); run.progress(0, text='a'); time.sleep(0.1); run.progress(1, 2); time.sleep(600)"
    run = driver.start(program=driver.program(body))
    driver.until(lambda: run.pulses and run.pulses[-1].progress == 0.5)
    assert run.pulses[-1].text == "a"


def test_progress_outlives_a_crash(driver):
    run = driver.call("run = nightrun.current(); run.progress(0.1); run.progress(0.7); os._exit(1)")
    assert run.pulses[-1].progress == 0.7


def test_odd_progress(driver):
    for arguments, fraction in [("0, 0", 1), ("11, 10", 1), ("1, 4, '\\0\\udc80' * 999", 0.25)]:
        assert driver.call(f"nightrun.current().progress({arguments})").pulses[-1].progress == fraction
    for arguments in ("50", "-1", "float('nan')", "'0.5'", "None, 3"):
        assert "give a fraction" in driver.call(f"nightrun.current().progress({arguments})").failure


def test_a_long_step_tells_its_own_usage_with_its_progress(driver, hurried):
    driver.call(f"{BURN}\n{BURN}")
    run = driver.start(program=driver.program(f"nightrun.current().progress(0.5)\n{HOLD}\ntime.sleep(600)"))
    driver.until(lambda: run.pulses and (run.pulses[-1].memory or 0) > 100 * MIB)
    assert run.pulses[-1].progress == 0.5
    assert 0 < run.pulses[-1].cpu_seconds < 0.6


def test_an_idle_pool_sleeps_and_a_quick_step_has_no_pulse(driver, monkeypatch):
    monkeypatch.setattr(pulses, "FIRST_USAGE_SECONDS", 0.2)
    assert driver.run(run="true").pulses == []
    waits, select = [], driver.pool._selector.select
    monkeypatch.setattr(
        driver.pool._selector, "select", lambda seconds: waits.append(seconds) or select(seconds)
    )
    driver.pool.poll(0.4)
    assert waits[0] == pytest.approx(0.4)


def test_the_memory_limit_counts_the_whole_tree(driver):
    child = f"import time; {HOLD}; time.sleep(600)"
    start = f"subprocess.Popen([sys.executable, '-c', {child!r}], start_new_session=True)"
    body = f"{start}; {start}; time.sleep(600)"
    run = driver.call(body, memory="180MiB")
    assert "more than its limit of 180MiB" in run.failure
    assert run.report.peak_memory > 180 * MIB


def test_a_short_peak_counts_too(driver):
    assert "limit of 80MB" in driver.call(HOLD, memory="80MB").failure


def test_the_limit_counts_neither_shared_pages_twice_nor_other_steps(driver):
    forks = (
        "for _ in range(3):\n    if not os.fork(): time.sleep(0.5); os._exit(0)\nfor _ in range(3): os.wait()"
    )
    assert driver.call(f"{HOLD}\n{forks}", memory="200MiB").report.reason is None
    driver.run(program=driver.program("pass", before=HOLD))
    assert driver.run(run="sleep 0.3", memory="8MB").report.reason is None
    assert driver.call("pass", memory="80MB").report.reason is None
