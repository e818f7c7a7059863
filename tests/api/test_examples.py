"""The examples in docstrings and in the manual."""

import doctest
import json
import re
from pathlib import Path

import pytest
from kafka import KafkaProducer

from streamer.api import clusterers, detector
from tests.kafka.broker import broker  # noqa: F401

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text()


@pytest.mark.parametrize("module", [detector, clusterers])
def test_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE, re.DOTALL))
    failed, tried = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    )
    assert tried and not failed


def test_the_consumer_loop(broker, tmp_path, monkeypatch, capsys):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    producer = KafkaProducer(bootstrap_servers=broker.address)
    topic = broker.topic()
    for i in range(300):
        producer.send(
            topic, json.dumps({"host": "web-1", "cpu": 97 if i == 280 else 40 + i * 7 % 5}).encode()
        )
    producer.close()
    (code,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code.replace("localhost:9092", broker.address).replace('"readings"', repr(topic)), {})
    assert "web-1 firing cpu" in capsys.readouterr().out
    assert detector.Detector.load("models").known_keys() == ["web-1"]
