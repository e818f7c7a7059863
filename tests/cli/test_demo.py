import re
from datetime import datetime

from tests.conftest import run_streamer
from tests.report.pages import embedded


def test_it_finds_the_real_drops_and_ends_with_a_report(tmp_path):
    done = run_streamer("demo", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1", "COLUMNS": "100"})
    for day in ("2022-03-24", "2022-04-27"):
        assert re.search(rf"{day} .* Water flow \[l/s\] was [2-9]\d\b", done.stdout)
    page = tmp_path / "streamer-demo.html"
    incidents = embedded(page)["series"]["incidents"]
    for drop in ("2022-03-24T18:00Z", "2022-03-29T12:00Z", "2022-04-27T18:00Z"):  # Close ones may share one.
        moment = datetime.fromisoformat(drop).timestamp() * 1000
        assert any(incident["from"] <= moment <= incident["to"] for incident in incidents), drop
    assert len(incidents) <= 5  # The publisher notes four events, and one slight wobble also alerts.
    assert done.stdout.endswith(f"{page.as_uri()}\n")
    assert "\x1b" not in done.stdout
    assert "Tecnojest" in done.stdout
    assert f"\n{len(incidents)} incidents in 1,268 points" in done.stdout
    assert "river.datasets" not in done.stderr
