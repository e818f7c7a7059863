// The features and the score against time.

const FEATURES_AT_FIRST = 3;
const FEW_POINTS = 30; // Each is then marked, so that a lone one shows.
const PANEL = { feature: 150, score: 110, gap: 30 }; // Heights in pixels.

class SeriesView {
  constructor(series, threshold) {
    Object.assign(this, { series, threshold });
    this.shown = new Set(series.features.slice(0, FEATURES_AT_FIRST));
    const margin = Math.max((series.range[1] - series.range[0]) / 200, series.step / 2);
    this.view = this.whole = [series.range[0] - margin, series.range[1] + margin];
    byId("reset").onclick = () => this.zoom(this.whole);
    byId("notes").textContent = series.notes.join(" ");
    Plotly.purge("series");
    this.draw().then((plot) => plot.on("plotly_relayout", (change) => this.follow(change)));
  }

  // plotly would shift plain numbers on a date axis into the reader's time zone.
  toAxis = (x) => (this.series.timed ? new Date(x).toISOString().slice(0, -1) : x);
  fromAxis = (x) => byId("series")._fullLayout.xaxis.r2l(x);

  follow(change) {
    if (change["xaxis.autorange"]) this.zoom(this.whole);
    else if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) {
      this.zoom(byId("series").layout.xaxis.range.map(this.fromAxis));
    }
  }

  zoom(view) {
    this.view = view;
    this.draw();
  }

  focus(incident) {
    const blamed = this.series.features.find((feature) => feature.name === incident.why[0]?.[0]);
    if (blamed) this.shown.add(blamed);
    const margin = Math.max(incident.to - incident.from, 50 * this.series.step);
    this.zoom([
      Math.max(incident.from - margin, this.whole[0]),
      Math.min(incident.to + margin, this.whole[1]),
    ]);
    byId("series-card").scrollIntoView({ behavior: "smooth" });
  }

  chips() {
    const chip = (feature) => {
      const onclick = () => {
        if (!this.shown.delete(feature)) this.shown.add(feature);
        this.draw();
      };
      return element(
        "button",
        { onclick, title: feature.name, ariaPressed: this.shown.has(feature) },
        feature.name,
      );
    };
    byId("features").replaceChildren(
      ...(this.series.features.length > 1 ? this.series.features.map(chip) : []),
    );
  }

  traces(data, yaxis) {
    const { line, markers } = visible(data, this.view);
    const trace = (name, places, values, style) => ({
      name,
      yaxis,
      x: places.map((i) => this.toAxis(data.x[i])),
      y: places.map((i) => values[i]),
      mode: line.length < FEW_POINTS ? "lines+markers" : "lines",
      marker: { size: 4 },
      hovertemplate: `${name} %{y:,.${name === "expected" ? 6 : 12}~g}<extra></extra>`,
      ...style,
    });
    const stroke = (name, width) => ({ line: { color: colour(name), width } });
    const dots = {
      mode: "markers",
      marker: { color: colour("anomaly"), size: 6 },
      hoverinfo: "skip",
      hovertemplate: "",
    };
    const lines = data.expected
      ? [
          trace("observed", line, data.y, stroke("observed", 1.3)),
          trace("expected", line, data.expected, { ...stroke("expected", 1.3), opacity: 0.85 }),
        ]
      : [trace("score", line, data.y, stroke("muted", 1))];
    return [...lines, trace("anomaly", markers, data.y, dots)];
  }

  // Incidents as bands over all panels, and the warm-up as one over the score.
  backdrop(top, scoreTop) {
    const band = (span, shade, more) => {
      const [x0, x1] = span.map(this.toAxis);
      const style = { fillcolor: colour(shade), opacity: 0.7, line: { width: 0 }, layer: "below" };
      return { x0, x1, y0: 0, y1: top, yref: "paper", ...style, ...more };
    };
    const shapes = bands(this.series.spans, this.view).map((span) => band(span, "incident"));
    const [[from, to], warmUp] = [this.view, this.series.warmUp];
    if (warmUp && warmUp[1] - from > (to - from) / 50) {
      const label = { text: "warm-up", font: { size: 11 }, textangle: -90 };
      shapes.push(band([Math.max(warmUp[0], from), warmUp[1]], "rule", { label, y1: scoreTop }));
    }
    return shapes;
  }

  draw() {
    const { series, threshold } = this;
    this.chips();
    byId("reset").style.visibility = this.view === this.whole ? "hidden" : "visible";
    const panels = [...series.features.filter((feature) => this.shown.has(feature)), series.score];
    const featureHeight = panels.length === 2 ? 2 * PANEL.feature : PANEL.feature;
    const heights = panels.map((panel) => (panel === series.score ? PANEL.score : featureHeight));
    const total = heights.reduce((sum, height) => sum + height + PANEL.gap, 0);
    const scoreAxis = panels.length > 1 ? `y${panels.length}` : "y";
    const layout = {
      height: total + 50,
      margin: { l: 50, r: 10, t: 0, b: 50 },
      hovermode: "x unified",
      xaxis: axis({
        type: series.timed ? "date" : "linear",
        range: this.view.map(this.toAxis),
        anchor: scoreAxis,
        title: { text: series.timed ? "time (UTC)" : "offset in the input", font: { size: 12 }, standoff: 6 },
        hoverformat: series.timed ? "%Y-%m-%d %H:%M:%S" : ",d",
        spikethickness: 1,
      }),
      annotations: [],
      shapes: this.backdrop(1 - PANEL.gap / total, PANEL.score / total),
    };
    const label = (text, shade, place) => {
      const style = { yanchor: "bottom", showarrow: false, font: { color: colour(shade) } };
      layout.annotations.push({ text, xref: "paper", ...place, ...style });
    };
    let above = 0;
    const traces = panels.flatMap((panel, i) => {
      const [suffix, top] = [i ? i + 1 : "", 1 - (above + PANEL.gap) / total];
      above += PANEL.gap + heights[i];
      layout[`yaxis${suffix}`] = axis({ domain: [1 - above / total, top], fixedrange: true, nticks: 6 });
      label(`<b>${plain(panel.name ?? "Score")}</b>`, "ink", { x: 0, y: top, yref: "paper" });
      return this.traces(panel, `y${suffix}`);
    });
    layout[scoreAxis.replace("y", "yaxis")].autorangeoptions = {
      include: [0, 1.3 * threshold],
      minallowed: 0,
    };
    const [line, yref] = [{ color: colour("anomaly"), width: 1, dash: "dash" }, scoreAxis];
    layout.shapes.push({
      type: "line",
      line,
      x0: 0,
      x1: 1,
      xref: "paper",
      y0: threshold,
      y1: threshold,
      yref,
    });
    label(`- - threshold ${threshold}`, "anomaly", { x: 1, y: PANEL.score / total, yref: "paper" });
    byId("series").style.height = `${layout.height}px`;
    return draw("series", traces, layout, { doubleClick: "autosize" });
  }
}
