"""Limits on the client libraries' waiting."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def within(seconds: float, call: Callable[..., T], *args: Any) -> T:
    """Some of their calls wait for ever on a broker that is gone."""
    return in_background(call, *args).result(seconds)


def in_background(call: Callable[..., T], *args: Any) -> Future[T]:
    """On a thread that, unlike an executor's, does not hold up the exit."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call(*args))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return outcome
