"""A script on another detector: JSON Lines in and out, one model per key. Usage: peer.py NAME"""

import sys

import orjson

FEATURES = [f"x{number}" for number in range(1, 9)]


def half_space_trees():
    from river.anomaly import HalfSpaceTrees

    model = HalfSpaceTrees(limits=dict.fromkeys(FEATURES, (0, 100)), seed=0)

    def score(record):
        point = {name: record[name] for name in FEATURES}
        result = model.score_one(point)
        model.learn_one(point)
        return result

    return score


def online_isolation_forest():
    from rcf3 import OnlineIForest

    model = OnlineIForest(len(FEATURES), seed=0)
    return lambda record: model.update_and_score([record[name] for name in FEATURES])


def random_cut_forest():
    from rcf3 import Forest

    model = Forest(len(FEATURES), seed=0)
    return lambda record: model.update_and_score([record[name] for name in FEATURES])


PEERS = {
    "OnlineIForest": online_isolation_forest,
    "HalfSpaceTrees": half_space_trees,
    "Forest": random_cut_forest,
}

if __name__ == "__main__":
    models, write = {}, sys.stdout.buffer.write
    for offset, line in enumerate(sys.stdin.buffer):
        record = orjson.loads(line)
        if (key := record["key"]) not in models:
            models[key] = PEERS[sys.argv[1]]()
        result = {"offset": offset, "time": record["time"], "key": key, "score": models[key](record)}
        write(orjson.dumps(result, option=orjson.OPT_APPEND_NEWLINE))
