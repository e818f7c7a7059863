"""An evaluation as text."""

from rich.console import Console
from rich.table import Table

from streamer import wording
from streamer.offline.evaluation import Evaluation
from streamer.offline.measures import Outcome


def show(result: Evaluation, console: Console) -> None:
    size = wording.count(result.points, "point") + (f" from {result.keys:,} keys" if result.keys > 1 else "")
    period = f", over {wording.span(result.days * 86_400)}" if result.days else ""
    incidents = wording.count(result.incidents, "incident")
    console.print(f"{size}; {result.labelled_points:,} labelled{period}.")
    console.print(f"{result.anomalous_points:,} labelled anomalous, in {incidents}.")
    if result.unscored_incidents:
        console.print(
            f"Counted as missed: {result.unscored_incidents:,} that had no score, as in the warm-up."
        )
    if result.auc_pr is None:
        console.print("\nAUC-PR needs an anomalous point that has a score.\n")
    else:
        chance = wording.number(result.chance_auc_pr or 0, 2)
        console.print(f"\n[bold]AUC-PR {result.auc_pr:.3f}[/] (1 is perfect; guessing gives {chance})\n")
    table = Table(box=None, pad_edge=False, header_style="dim")
    rate = "False alerts\nper day" if result.days else "False alerts per\n1,000 points"
    headings = ("Threshold", "Alerts", "Incidents\ncaught", "False\nalerts", rate, "Median\ndelay")
    for heading in (*headings, "Normal points\nunder alert"):
        table.add_column(heading, justify="right", overflow="fold")
    for level, outcome in result.outcomes.items():
        own = level == result.threshold
        table.add_row(f"{'* ' * own}{level:g}", *_cells(outcome, result), style="bold" if own else None)
    console.print(table)
    if result.best_threshold is not None:
        console.print(f"\n[bold]Best threshold: {result.best_threshold:g}[/] (catches against false alerts)")
    console.print("\n* The threshold in your settings. Change it with --threshold.", style="dim")


def _cells(outcome: Outcome, result: Evaluation) -> list[str]:
    per_day = outcome.false_alerts_per_day
    delay = "-"
    if outcome.median_delay_seconds is not None:
        delay = wording.span(outcome.median_delay_seconds)
    elif outcome.median_delay_points is not None:
        delay = wording.count(round(outcome.median_delay_points), "point")
    return [
        f"{outcome.alerts:,}",
        f"{outcome.caught:,} of {result.incidents:,}",
        f"{outcome.false_alerts:,}",
        wording.number(outcome.false_alerts_per_1000_points if per_day is None else per_day, 2),
        delay,
        f"{outcome.share_in_incident:.1%}",
    ]
