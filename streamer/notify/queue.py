"""The notices that wait for each receiver."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable

from streamer.notify.alert import Notice
from streamer.notify.receivers import Receiver, configured
from streamer.settings.operations import Notify

DROP_REASONS = ("overflow", "refused", "expired")
LAST = -1

Place = tuple[str, int]  # An incident's id, and the number of its escalation, or LAST for its end.


class NoticeQueue:
    """First in, first out. A resolved notice leaves only if its firing one arrived.

    It holds the notices of each open alert, and `max_alerts` incidents that came and went unsent.
    """

    def __init__(self, settings: Notify, changed: Callable[[int | None], None]) -> None:
        self.delivered = 0
        self.dropped = Counter(dict.fromkeys(DROP_REASONS, 0))
        self._settings = settings
        self._changed = changed  # Is told the partition of each notice that comes or goes.
        self._waiting: OrderedDict[Place, Notice] = OrderedDict()
        self._unsent: OrderedDict[str, None] = OrderedDict()  # Ids with both notices waiting.
        self._untold: dict[str, int | None] = {}  # Ids whose firing was dropped, with their partitions.
        self._under_way: set[str] = set()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, notice: Notice) -> None:
        id_ = notice.alert.id
        if not notice.cause:
            self._waiting.pop((id_, LAST), None)  # An expired incident may be taken up again.
            self._unsent.pop(id_, None)
        elif (id_, 0) in self._waiting:
            self._unsent[id_] = None
        self._waiting.setdefault(_place(notice), notice)
        self._changed(notice.alert.partition)
        if len(self._unsent) > self._settings.max_alerts:
            self._make_room()

    def take(self, choose: Callable[[Iterable[Notice]], list[Notice]], now: float) -> list[Notice]:
        """What `choose` picks of those that wait, oldest first. They stay here until they are settled."""
        while self._waiting:
            oldest = next(iter(self._waiting.values()))
            if self._is_orphan(oldest):
                self._remove(oldest)
                del self._untold[oldest.alert.id]
            elif now - oldest.made > self._settings.expire_seconds:
                self.settle([oldest], dropped="expired")
            else:
                break
        notices = choose(notice for notice in self._waiting.values() if not self._is_orphan(notice))
        self._under_way = {notice.alert.id for notice in notices}
        return notices

    def settle(self, notices: Iterable[Notice], dropped: str | None = None) -> None:
        """Remove notices that were delivered, or `dropped` for a reason."""
        for notice in notices:
            if dropped:
                self.dropped[dropped] += 1
            else:
                self.delivered += 1
            if self._remove(notice) and dropped and notice.status == "firing":
                self._untold[notice.alert.id] = notice.alert.partition
            elif notice.cause or not dropped:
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
            steps = [*range(self._waiting[id_, LAST].alert.escalation + 1), LAST]
            self.settle(filter(None, (self._waiting.get((id_, step)) for step in steps)), dropped="overflow")

    def _is_orphan(self, notice: Notice) -> bool:
        return notice.cause is not None and notice.alert.id in self._untold

    def _remove(self, notice: Notice) -> bool:
        place = _place(notice)
        if self._waiting.get(place) is not notice:  # Its partition was released while it was under way.
            return False
        del self._waiting[place]
        self._unsent.pop(notice.alert.id, None)
        self._changed(notice.alert.partition)
        return True


def _place(notice: Notice) -> Place:
    return notice.alert.id, LAST if notice.cause else notice.alert.escalation


class ReceiverQueues(dict[Receiver, NoticeQueue]):
    """Every receiver's queue. All partitions share them."""

    def __init__(self, settings: Notify) -> None:
        self.unsaved: set[int | None] = set()  # Partitions whose alerts changed since their last dump.
        super().__init__({each: NoticeQueue(settings, self.unsaved.add) for each in configured(settings)})

    def put(self, notice: Notice) -> None:
        for queue in self.values():
            queue.put(notice)
