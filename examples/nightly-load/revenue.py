"""This runs in a virtualenv of its own, which is the place for pandas, dbt and the like."""

import sqlite3
from contextlib import closing

import nightrun


@nightrun.program
def sum_up() -> None:
    """Work out each customer's revenue of the day."""
    day = str(nightrun.current().date)
    with closing(sqlite3.connect("warehouse.db")) as database, database:
        database.execute("DELETE FROM revenue WHERE day = ?", (day,))
        database.execute(
            "INSERT INTO revenue SELECT day, customer, sum(cents) FROM orders WHERE day = ? GROUP BY customer",
            (day,),
        )
