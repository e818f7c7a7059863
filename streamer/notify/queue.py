"""The notices that wait for each receiver."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from itertools import islice

from streamer.notify.alert import Notice
from streamer.notify.receivers import Receiver, configured
from streamer.settings.operations import Notify

DROP_REASONS = ("overflow", "refused", "expired")


class NoticeQueue:
    """First in, first out. A resolved notice leaves only if its firing one arrived.

    It holds a notice or two for each open alert, and `max_alerts` incidents that came and went unsent.
    """

    def __init__(self, settings: Notify, changed: Callable[[int | None], None]) -> None:
        self.delivered = 0
        self.dropped = Counter(dict.fromkeys(DROP_REASONS, 0))
        self._settings = settings
        self._changed = changed  # Is told the partition of each notice that comes or goes.
        self._waiting: OrderedDict[tuple[str, str], Notice] = OrderedDict()  # By id and status.
        self._unsent: OrderedDict[str, None] = OrderedDict()  # Ids with both notices waiting.
        self._untold: dict[str, int | None] = {}  # Ids whose firing was dropped, with their partitions.
        self._under_way: set[str] = set()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, notice: Notice) -> None:
        id_ = notice.alert.id
        if not notice.cause:
            self._waiting.pop((id_, "resolved"), None)  # An expired incident may be taken up again.
            self._unsent.pop(id_, None)
        elif (id_, "firing") in self._waiting:
            self._unsent[id_] = None
        self._waiting.setdefault((id_, notice.status), notice)
        self._changed(notice.alert.partition)
        if len(self._unsent) > self._settings.max_alerts:
            self._make_room()

    def take(self, count: int, now: float) -> list[Notice]:
        """The oldest notices, which stay here until they are settled."""
        while self._waiting:
            oldest = next(iter(self._waiting.values()))
            if self._is_orphan(oldest):
                self._remove(oldest)
                del self._untold[oldest.alert.id]
            elif now - oldest.made > self._settings.expire_seconds:
                self.settle([oldest], dropped="expired")
            else:
                break
        notices = [notice for notice in islice(self._waiting.values(), count) if not self._is_orphan(notice)]
        self._under_way = {notice.alert.id for notice in notices}
        return notices

    def settle(self, notices: Iterable[Notice], dropped: str | None = None) -> None:
        """Remove notices that were delivered, or `dropped` for a reason."""
        for notice in notices:
            if dropped:
                self.dropped[dropped] += 1
            else:
                self.delivered += 1
            if self._remove(notice) and dropped and not notice.cause:
                self._untold[notice.alert.id] = notice.alert.partition
            else:
                self._untold.pop(notice.alert.id, None)

    def notices(self) -> list[Notice]:
        return list(self._waiting.values())

    def dump(self, partition: int | None) -> tuple[list[Notice], list[str]]:
        """A partition's waiting notices, and its alerts that the receiver was never told of."""
        return (
            [notice for notice in self._waiting.values() if notice.alert.partition == partition],
            [id_ for id_, owner in self._untold.items() if owner == partition],
        )

    def load(self, partition: int | None, notices: Iterable[Notice], untold: Iterable[str]) -> None:
        self._untold.update(dict.fromkeys(untold, partition))
        for notice in notices:
            self.put(notice)

    def release(self, partition: int | None) -> None:
        notices, untold = self.dump(partition)
        for notice in notices:
            self._remove(notice)
        for id_ in untold:
            del self._untold[id_]

    def _make_room(self) -> None:
        """Drop the oldest incident that is over: it is the least use to anyone."""
        if id_ := next((id_ for id_ in self._unsent if id_ not in self._under_way), None):
            self.settle([self._waiting[id_, "firing"], self._waiting[id_, "resolved"]], dropped="overflow")

    def _is_orphan(self, notice: Notice) -> bool:
        return notice.cause is not None and notice.alert.id in self._untold

    def _remove(self, notice: Notice) -> bool:
        place = notice.alert.id, notice.status
        if self._waiting.get(place) is not notice:  # Its partition was released while it was under way.
            return False
        del self._waiting[place]
        self._unsent.pop(notice.alert.id, None)
        self._changed(notice.alert.partition)
        return True


class ReceiverQueues(dict[Receiver, NoticeQueue]):
    """Every receiver's queue. All partitions share them."""

    def __init__(self, settings: Notify) -> None:
        self.unsaved: set[int | None] = set()  # Partitions whose alerts changed since their last dump.
        super().__init__({each: NoticeQueue(settings, self.unsaved.add) for each in configured(settings)})

    def put(self, notice: Notice) -> None:
        for queue in self.values():
            queue.put(notice)
