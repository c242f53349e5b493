"""Load a day's orders, and report on them."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import nightrun

TABLES = """
CREATE TABLE IF NOT EXISTS orders (day TEXT, customer TEXT, cents INTEGER);
CREATE TABLE IF NOT EXISTS revenue (day TEXT, customer TEXT, cents INTEGER);
"""


@nightrun.program
def post(path: str, rows: int) -> dict[str, int]:
    """Replace the day's orders, so that a second run doubles none."""
    day = str(nightrun.current().date)
    with open(path, newline="") as file:
        orders = [(day, order["customer"], int(order["cents"])) for order in csv.DictReader(file)]
    if len(orders) != rows:
        raise ValueError(f"{path} has {rows} lines, but {len(orders)} orders")
    with closing(sqlite3.connect("warehouse.db")) as database, database:
        database.executescript(TABLES)
        database.execute("DELETE FROM orders WHERE day = ?", (day,))
        database.execute("DELETE FROM revenue WHERE day = ?", (day,))
        database.executemany("INSERT INTO orders VALUES (?, ?, ?)", orders)
    return {"documents": len(orders)}


@nightrun.program
def report() -> None:
    """Write the day's revenue to a file in `out`."""
    day = str(nightrun.current().date)
    with closing(sqlite3.connect("warehouse.db")) as database:
        rows = database.execute("SELECT customer, cents FROM revenue WHERE day = ? ORDER BY 1", (day,))
        lines = [f"{customer} {cents / 100:.2f}\n" for customer, cents in rows]
    Path("out").mkdir(exist_ok=True)
    Path(f"out/revenue-{day}.txt").write_text("".join(lines) or "No orders.\n")
