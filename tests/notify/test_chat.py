"""How many chat messages trouble makes, and what they say, on a clock that the tests move."""

from tests.notify.decide.rig import URL, Rig


class Chat(Rig):
    def __init__(self):
        super().__init__(webhook=(), slack=(URL,))
        self.messages = []

    def listen(self, seconds):
        (slack,) = self.queues
        for _ in range(seconds):
            self.wait(1)
            while notices := self.queue.take(
                lambda waiting: slack.choose(waiting, self.now, False), self.now
            ):
                self.messages.append(slack.body(notices, self.now)["text"])
                slack.delivered(notices, self.now)
                self.queue.settle(notices)


def test_a_storm_is_a_few_messages_with_its_count_its_labels_and_its_first_and_worst():
    chat, hosts = Chat(), [f"cpu,dc=west,host=h{n}" for n in range(300)]
    for second in range(60):
        some = hosts[5 * second : 5 * second + 5]
        chat.see(*((host, "escalate" if host.endswith("=h123") else "fire", None) for host in some))
        chat.listen(1)
    chat.listen(60)
    assert len(chat.messages) == 3
    head, shared, first, worst = chat.messages[-1].splitlines()
    assert head.startswith(":rotating_light: 300 incidents started together (")
    assert shared == "They share `feature=cpu`, `name=cpu`, `dc=west`"
    assert "host=h0`" in first
    assert worst.startswith("Worst, with a score of 20.0: Anomaly in `cpu,dc=west,host=h123`: `cpu` was 970")

    for second in range(60):
        chat.see(
            *((host, "resolve" if second else "adapt", None) for host in hosts[5 * second : 5 * second + 5])
        )
        chat.listen(1)
    chat.listen(60)
    assert len(chat.messages) == 6
    assert "300 incidents ended: 295 recovered, 5 adapted" in chat.messages[-1]
    assert not chat.queue


def test_a_lone_incident_is_told_step_by_step_and_a_straggler_soon_after():
    chat = Chat()
    for event in ("fire", "escalate", "adapt"):
        chat.see(("a", event, None))
        chat.listen(3)
    chat.see(("b", "fire", None))
    chat.listen(3)
    fired, escalated, adapted, *_ = chat.messages
    assert fired.startswith(":rotating_light: Anomaly in `a`: `cpu` was 97, expected 41.2 · `warning`")
    assert "Escalated: Anomaly in `a`: `cpu` was 970, expected 41.2 · `critical`" in escalated
    assert "`cpu` is now 97, and was 41.2" in adapted
    chat.listen(10)
    assert "`b`" in chat.messages[-1]
