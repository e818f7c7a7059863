"""The mathematics: one file per idea, compiled by numba, with no I/O."""
