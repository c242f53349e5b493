"""Clients that come in by the door that HTTP uses, without the HTTP."""

import inspect

import pytest

from nightrun.client.local import Client
from nightrun.model.user import Actor
from nightrun.operations.access.requests import perform
from nightrun.operations.call import Call


class Guest(Client):
    def _perform(self, operation, /, *args, **kwargs):
        given = inspect.signature(operation.function).bind(None, *args, **kwargs).arguments
        return perform(self._call, operation, {name: given[name] for name in list(given)[1:]})

    def send(self, text, **options):
        return self.apply_files({"jobs.yaml": text}, **options)


@pytest.fixture
def as_(system):
    def come_in(role, *patterns, name="sam"):
        return Guest(Call(system.database, system.home, actor=Actor(name, role, patterns)))

    return come_in
