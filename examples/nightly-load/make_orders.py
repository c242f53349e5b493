"""Write the files of the last three days. The one in the middle has no orders."""

import datetime as dt
from pathlib import Path

ORDERS = {3: ["north,1250", "south,400", "north,750"], 2: [], 1: ["west,9900"]}

Path("in").mkdir(exist_ok=True)
for days_ago, lines in ORDERS.items():
    day = dt.datetime.now(dt.UTC).date() - dt.timedelta(days=days_ago)
    Path(f"in/orders-{day}.csv").write_text("\n".join(["customer,cents", *lines, ""]))
