import sqlite3
from contextlib import closing

import pytest

import nightrun
from nightrun.model.errors import BadInput


def test_a_database_s_url_leads_to_the_home_s_runs(system):
    address = system.home.database
    number = system.client.submit("work:ok")
    with nightrun.connect(address if "://" in address else f"sqlite:///{address}") as client:
        assert client.get(number).job == "work:ok"


def test_a_mistyped_path_makes_no_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "erp.db")) as erp:
        erp.execute("CREATE TABLE orders (id)")
        for name in ("typo", "", "absent/typo", "nul\0", "erp.db"):
            with pytest.raises(BadInput, match="no nightrun database"):
                nightrun.connect(f"sqlite:///{tmp_path}/{name}")
        assert erp.execute("SELECT name FROM sqlite_schema").fetchall() == [("orders",)]
    assert not (tmp_path / "typo").exists()


def test_another_database_of_the_server_gets_no_tables(postgres):
    url = postgres.new_database("TEMPLATE template0")
    for _ in range(2):
        with pytest.raises(BadInput, match="no nightrun database"):
            nightrun.connect(url)
