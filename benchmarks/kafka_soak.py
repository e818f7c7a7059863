"""Kill -9 at random moments, many times, then compare the output with one undisturbed run.

    uv run python -m benchmarks.kafka_soak

Two processes share each group, so most kills also cause a rebalance. The kills are divided among
both clients, with input that is and is not partitioned by series. It needs Java and Maven.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

from tests.kafka.broker import Broker
from tests.kafka.rig import CLIENTS, Rig, by_key, crash_repeatedly, without_repeats

CASES = list(product(CLIENTS, (False, True)))


def soak(broker, options, number):
    """Whether one case gave the results of an undisturbed run."""
    (client, routed), kills = CASES[number], len(range(number, options.kills, len(CASES)))
    with Rig(broker, client, Path(tempfile.mkdtemp(dir=broker.folder))) as rig:
        rig.misplaced = routed
        rig.compact_eagerly()
        rig.settings["kafka"] |= {"transactions": not options.no_transactions, "lateness_seconds": 2}
        crash_repeatedly(rig, kills, options.seed + number, workers=2)
        results = rig.finish()
        same = by_key(without_repeats(results) if options.no_transactions else results) == rig.clean_run()
    outcome = f"{kills} kills, {rig.sent:,} points, {len(results):,} results"
    print(f"{client}{', routed' * routed}: {outcome}: {'identical' if same else 'DIFFERENT'}", flush=True)
    return same


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="cases at once, of the four")
    parser.add_argument("--no-transactions", action="store_true", help="allow identical repeats")
    options = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder) as broker,
        ThreadPoolExecutor(options.jobs) as pool,
    ):
        outcomes = list(pool.map(partial(soak, broker, options), range(len(CASES))))
    raise SystemExit(not all(outcomes))


if __name__ == "__main__":
    main()
