"""The peer of kafka_rate.py: Quix Streams, exactly once, with River's HalfSpaceTrees held in memory."""

import sys
from collections import defaultdict

from quixstreams import Application
from river import anomaly, preprocessing

address, source, destination, group = sys.argv[1:]
models = defaultdict(lambda: (preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=0)))


def score(point):
    time, host = point.pop("time"), point.pop("host")
    scaler, trees = models[host]
    scaler.learn_one(point)
    scaled = scaler.transform_one(point)
    result = {"time": time, "key": host, "score": trees.score_one(scaled)}
    trees.learn_one(scaled)
    return result


app = Application(
    address,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    loglevel="WARNING",
)
app.dataframe(app.topic(source)).apply(score).to_topic(app.topic(destination))
app.run()
