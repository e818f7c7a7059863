"""Usage: python -m training [--streams N] [--seed N] [--to FILE]"""

import argparse
import logging
from pathlib import Path

import numpy as np

from streamer.model import network
from training.recipe import Omission, train


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--streams", type=int, default=16_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--to", type=Path, default=network.WEIGHTS_FILE)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    np.savez(options.to, **train(options.streams, options.seed, Omission())._asdict())


if __name__ == "__main__":
    main()
