"""A commit that the library never returns from is an interruption, not a silent stop."""

import threading
from unittest.mock import Mock

import pytest

from streamer.transport.kafka.client import Interrupted
from streamer.transport.kafka.confluent.faults import ConfluentFaults
from streamer.transport.kafka.confluent.streams import ConfluentWriter


def test_a_commit_that_overruns_its_limit_is_given_up():
    released = threading.Event()
    producer = Mock(send_offsets_to_transaction=lambda *_: released.wait())
    with pytest.raises(Interrupted, match="could not commit a transaction"):
        ConfluentWriter(ConfluentFaults("broker:9092", 0.05), producer, True).commit({}, Mock())
    released.set()
