"""Many users, and what is done to one of them."""

from benchmarks.growth.sweep import Sweep
from nightrun.operations.call import open_call
from nightrun.operations.users.authentication import setup_secret

_PASSWORD = "long enough to count"


def users(sweep: Sweep, size: int) -> None:
    """users, each with a token"""
    client = sweep.client
    for number in range(size):
        client.add_user(f"user{number}", role="operator", jobs=[f"plant{number}-*"])
        client.create_token(f"user{number}")
    sweep.look("users")
    sweep.look("tokens")
    sweep.get("/users")
    with sweep.same_work():
        sweep.get("/users/{name}", name="user1")
        sweep.look("whoami")
        for name, via in sweep.interfaces():
            via("add_user", name=name, role="viewer")
            via("change_user", name=name, role="operator")
            via("lock_user", name=name)
            via("unlock_user", name=name)
            via("create_token", user=name)
            via("revoke_token", number=client.tokens(name)[0].id)
            via("remove_user", name=name)
        _passwords(sweep)
        _first_admin(sweep)


def _passwords(sweep: Sweep) -> None:
    own = sweep.client.whoami().name
    sweep.client.add_user(own, role="viewer")
    sweep.client.set_password(own, _PASSWORD)
    sweep.look("set_password", name="bench", password=_PASSWORD)
    sweep.command("user password", "bench", typed=_PASSWORD)
    sweep.post("/users/{name}/password", name="bench", password=_PASSWORD, again=_PASSWORD)
    sweep.look("change_password", current=_PASSWORD, new=_PASSWORD)
    sweep.get("/account")
    sweep.post("/account", current=_PASSWORD, new=_PASSWORD, again=_PASSWORD)
    sweep.get("/login")
    sweep.post("/login", name="bench", password=_PASSWORD)
    sweep.post("/logout")


def _first_admin(sweep: Sweep) -> None:
    sweep.client.remove_user("bench")
    secret = setup_secret(open_call(None))
    sweep.get("/setup", secret=secret)
    sweep.post("/setup", secret=secret, name="first", password=_PASSWORD, again=_PASSWORD)
