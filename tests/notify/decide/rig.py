"""One partition's decider, on a clock that the tests move."""

from itertools import islice

from streamer.notify.decide.decider import Decider
from streamer.notify.decide.policy import Policy
from streamer.notify.decide.watermark import LoopReport
from streamer.notify.queue import ReceiverQueues
from streamer.settings import Settings
from streamer.settings.input import Input
from streamer.settings.operations import Notify
from tests.notify.scripted import results

NOW = 1_800_000_000
HOUR, DAY = 3600, 86_400
URL = "http://127.0.0.1/"  # Nothing is sent: these tests have no sender.


class Rig:
    def __init__(self, partition=None, now=NOW, blob=None, keys=None, window=None, **notify):
        notify = notify if "alertmanager" in notify else {"webhook": (URL,)} | notify
        settings = Settings(input=Input(window=window), keys=keys or {}, notify=Notify(**notify))
        self.policy, self.queues = Policy(settings, {}), ReceiverQueues(settings.notify)
        self.decider = Decider(partition, self.policy, self.queues)
        self.queue = next(iter(self.queues.values()))
        self.turned, self.lag = 0, {}
        self.partition, self.now = partition, now
        if blob:
            self.decider.load(blob, now)

    def see(self, *points, offset=0):
        self.decider.observe(results(*points, partition=self.partition, offset=offset), self.now)

    def wait(self, seconds, *, step=1, reporting=(), turning=True, idle=True):
        for _ in range(0, seconds, step):
            self.now += step
            if reporting:
                self.see(*((key, "calm", None) for key in reporting))
            self.turned = self.now if turning else self.turned
            self.decider.tick(self.now, self.now, LoopReport(self.turned, self.now if idle else 0, self.lag))

    def take(self):
        taken = []
        while notices := self.queue.take(lambda waiting: list(islice(waiting, 1)), self.now):
            self.queue.settle(notices)
            taken += notices
        return taken

    def news(self):
        return [(notice.alert.key, notice.cause or "firing") for notice in self.take()]

    def dump(self):
        return self.decider.dump(self.now, final=True)
