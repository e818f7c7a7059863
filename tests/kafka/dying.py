"""The command, but it dies when only one model that an operator's command changed has been committed."""

import os

from streamer.cli import main
from streamer.control.controls import Controls
from streamer.pipeline.kafka import commit


def apply(self, command, position, usual=Controls.apply):
    usual(self, command, position)
    if self.journal.begun:
        commit.MODEL_BYTES, commit.Committer._commit = 1, commit_and_die


def commit_and_die(self, usual=commit.Committer._commit):
    usual(self)
    self.wait()
    os._exit(9)


if __name__ == "__main__":
    Controls.apply = apply
    main()
