"""The peer of windows.py: a Quix Streams tumbling window, exactly once, with a maximum for a percentile."""

import sys
from datetime import datetime, timedelta

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Max, Mean

address, source, destination, group = sys.argv[1:]
app = Application(
    address,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    loglevel="WARNING",
)
topic = app.topic(
    source,
    timestamp_extractor=lambda event, *_: int(datetime.fromisoformat(event["time"]).timestamp() * 1000),
)
(
    app.dataframe(topic)
    .apply(lambda event: {"failed": int(event["status"] >= 500), "latency_ms": event["latency_ms"]})
    .tumbling_window(timedelta(minutes=1), grace_ms=timedelta(seconds=30))
    .agg(count=Count(), share=Mean("failed"), slowest=Max("latency_ms"))
    .final()
    .to_topic(app.topic(destination))
)
app.run()
