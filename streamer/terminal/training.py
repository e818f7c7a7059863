"""What `fit` found."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamer import wording
from streamer.detector.training import Trained
from streamer.logs import printable

KEYS_IN_FULL = 20
FEATURES_SHOWN = 8


def show(trained: Sequence[Trained], folder: str, console: Console) -> None:
    for model in trained[:KEYS_IN_FULL]:
        _show_key(model, console)
    if len(trained) > KEYS_IN_FULL:
        console.print(f"... and {wording.count(len(trained) - KEYS_IN_FULL, 'more key')}.")
    summary = f"Saved {wording.count(len(trained), 'model')} in {printable(folder)}."
    if few := sum(model.clustering is None for model in trained):
        summary += f" {few:,} had too few normal points for batch k-means, and will go on learning online."
    console.print(Text(summary), soft_wrap=True)


def _show_key(model: Trained, console: Console) -> None:
    title = (f"{printable(model.key)}: " if model.key else "") + wording.count(model.points, "point")
    if not (found := model.clustering):
        console.print(Text(f"{title}, too few to cluster\n"))
        return
    ending = "converged in" if found.converged else "stopped after"
    console.print(
        Text(
            f"{title}; k-means on {found.sizes.sum():,} normal ones {ending} "
            f"{wording.count(found.iterations, 'iteration')}, cost {wording.number(found.cost, 5)}",
            "bold",
        ),
        soft_wrap=True,
    )
    table = Table(box=None, pad_edge=False)
    for name in ("Cluster", "Size", *model.features[:FEATURES_SHOWN]):
        table.add_column(Text(printable(name)), justify="right", overflow="fold")
    for cluster in (-found.sizes).argsort(kind="stable").tolist():
        centre = (wording.number(value, 4) for value in found.centres[cluster, :FEATURES_SHOWN].tolist())
        table.add_row(str(cluster), f"{found.sizes[cluster]:,}", *centre)
    console.print(table)
    if (hidden := len(model.features) - FEATURES_SHOWN) > 0:
        console.print(f"... and {wording.count(hidden, 'more feature')}.")
    console.print()
