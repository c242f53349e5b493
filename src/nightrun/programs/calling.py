"""Call a users' function so that what it sets in context variables, such as decimal's precision, ends with it."""

import decimal
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from typing import Any


def own_context() -> Context:
    """It starts with what the imports so far have set."""
    # Unlike most values of context variables, decimal's is changed in place.
    arithmetic, context = decimal.getcontext().copy(), copy_context()
    context.run(decimal.setcontext, arithmetic)
    return context


def was_changed(context: Context) -> bool:
    return _values(context) != _values(copy_context())


def _values(context: Context) -> dict[object, object]:
    return {
        variable: _rules(value) if isinstance(value, decimal.Context) else id(value)
        for variable, value in context.items()
    }


def _rules(arithmetic: decimal.Context) -> str:
    """Without the flags, which any calculation sets."""
    arithmetic = arithmetic.copy()
    arithmetic.clear_flags()
    return repr(arithmetic)


def call(context: Context, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    value = context.run(function, **arguments)
    if value is not None and isinstance(value, Coroutine):  # also from a decorator's plain wrapper
        import asyncio

        with asyncio.Runner() as runner:
            return runner.run(value, context=context)
    return value
