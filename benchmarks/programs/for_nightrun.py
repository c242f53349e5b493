"""The work as nightrun's programs."""

import logging
import os
import time

import nightrun

from . import work


@nightrun.program
def noop(number: int) -> int:
    return number


@nightrun.program
def nothing(number: int) -> None:
    pass


@nightrun.program
def numbers(count: int) -> range:
    return range(count)


@nightrun.program
def gate(number: int) -> int:
    work.wait_at_gate(number)
    return number


@nightrun.program
def delay(number: int) -> int:
    work.note_delay(number)
    return number


@nightrun.program
def sleep_by_weight(key: nightrun.Selection[int]) -> int:
    own = [float(seconds) for number, seconds in enumerate(work.SECONDS.read_text().split()) if number in key]
    time.sleep(sum(own))
    return len(own)


@nightrun.program
def hop(number: int) -> int:
    work.note(work.HOPS, number)
    return number


@nightrun.program
def report(lines: int, customers: nightrun.Selection[int], title: str = "") -> dict[str, int]:
    for line in range(lines):
        print(f"{title} {line:>8} {line in customers}")
        if line % 10 == 0:
            logging.info("Line %d is written.", line)
    return {"lines": lines}


@nightrun.program
def need(file: str) -> None:
    os.stat(file)


@nightrun.program
def part(key: nightrun.Selection[int]) -> None:
    print(key)


@nightrun.program
def even(number: int) -> None:
    if number % 2:
        raise ValueError(f"Document {number} is odd.")


@nightrun.program
def attach(files: int, lines: int) -> None:
    for number in range(files):
        nightrun.current().attach(b"1000,4711\n" * (1 if number else lines), f"{number}.csv")


@nightrun.program
def send(count: int, to: str) -> None:
    for number in range(count):
        nightrun.current().send(b"Your pay", name="slip.txt", to=to, subject="Your slip", key=str(number))
