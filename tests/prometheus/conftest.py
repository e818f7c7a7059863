from contextlib import ExitStack, closing

import pytest

from tests.prometheus.servers import Scripted


@pytest.fixture
def scripted():
    with ExitStack() as stack:
        yield lambda answer: stack.enter_context(closing(Scripted(answer)))
