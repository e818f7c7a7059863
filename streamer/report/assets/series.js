// The features and the score against time.

const FEATURES_AT_FIRST = 3;
const FEW_POINTS = 30; // Each is then marked, so that a lone one shows.
const PANEL = { feature: 150, score: 110, gap: 30 }; // Heights in pixels.
const LETTER_PIXELS = 7.5;
const brief = (value) => value.toLocaleString("en", { maximumSignificantDigits: 5 });

class SeriesView {
  constructor(series) {
    this.series = series;
    this.shown = new Set(series.features.slice(0, FEATURES_AT_FIRST));
    const margin = Math.max((series.range[1] - series.range[0]) / 200, series.step / 2);
    this.view = this.whole = [series.range[0] - margin, series.range[1] + margin];
    byId("reset").onclick = () => this.zoom(this.whole);
    this.chips = series.features.length > 1 ? series.features.map((feature) => this.chip(feature)) : [];
    byId("features").replaceChildren(...this.chips);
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
    const blamed = [incident, ...incident.escalations].flatMap(({ why }) => why.map(([name]) => name));
    this.shown = new Set(this.series.features.filter((feature) => blamed.includes(feature.name)));
    const margin = Math.max(incident.to - incident.from, 50 * this.series.step);
    this.zoom([
      Math.max(incident.from - margin, this.whole[0]),
      Math.min(incident.to + margin, this.whole[1]),
    ]);
  }

  chip(feature) {
    const onclick = () => {
      if (!this.shown.delete(feature)) this.shown.add(feature);
      this.draw();
    };
    return element("button", { onclick }, feature.name);
  }

  traces(data, yaxis) {
    const { runs, markers } = visible(data, this.view);
    // A null between two runs breaks the line.
    const along = (parts, value) => parts.flatMap((part, n) => [...(n ? [null] : []), ...part.map(value)]);
    const trace = (name, parts, values, style) => ({
      name,
      yaxis,
      x: along(parts, (i) => this.toAxis(data.x[i])),
      y: along(parts, (i) => values[i]),
      mode: "lines",
      hovertemplate: `${name} %{y:,.12~g}<extra></extra>`,
      ...style,
    });
    const silent = { hoverinfo: "skip", hovertemplate: "" };
    const dots = (shade, size) => ({ mode: "markers", marker: { color: colour(shade), size }, ...silent });
    const stroke = (shade, width) => ({ line: { color: colour(shade), width } });
    const alone = runs.flat().length < FEW_POINTS ? runs.flat() : runs.filter((run) => run.length === 1).flat();
    const shade = data.expected ? "observed" : "muted";
    const points = [
      trace("point", [alone], data.y, dots(shade, 4)),
      trace("anomaly", [markers], data.y, dots("anomaly", 6)),
    ];
    if (!data.expected) return [trace("score", runs, data.y, stroke(shade, 1)), ...points, this.escalations(yaxis)];

    // Each run's band is one outline: along the top, and back along the bottom, where places are negated.
    const known = (i) => Number.isFinite(data.low[i]) && Number.isFinite(data.high[i]);
    const outlines = runs.map((run) => run.filter(known)).map((run) => [...run, ...run.map((i) => ~i).reverse()]);
    const band = {
      ...trace("band", [], [], { ...silent, fill: "toself", fillcolor: colour("band"), line: { width: 0 } }),
      x: along(outlines, (i) => this.toAxis(data.x[i < 0 ? ~i : i])),
      y: along(outlines, (i) => (i < 0 ? data.low[~i] : data.high[i])),
    };
    const range = {
      customdata: along(runs, (i) => (known(i) ? ` (normal: ${brief(data.low[i])} to ${brief(data.high[i])})` : "")),
      hovertemplate: "expected %{y:,.6~g}%{customdata}<extra></extra>",
    };
    return [
      band,
      trace("observed", runs, data.y, stroke(shade, 1.3)),
      trace("expected", runs, data.expected, { ...stroke("expected", 1.3), opacity: 0.85, ...range }),
      ...points,
    ];
  }

  escalations(yaxis) {
    const all = this.series.incidents.flatMap((incident) => incident.escalations);
    return {
      name: "escalation",
      yaxis,
      x: all.map(({ x }) => this.toAxis(x)),
      y: all.map(({ score }) => score),
      mode: "markers",
      marker: { color: colour("ink"), size: 10, symbol: "triangle-up" },
      hoverinfo: "skip",
    };
  }

  // Incidents as stripes over all panels, and the warm-up as one over the score.
  backdrop(top, scoreTop) {
    const stripe = (span, shade, more) => {
      const [x0, x1] = span.map(this.toAxis);
      const style = { fillcolor: colour(shade), opacity: 0.7, line: { width: 0 }, layer: "below" };
      return { x0, x1, y0: 0, y1: top, yref: "paper", ...style, ...more };
    };
    const shapes = stripes(this.series.spans, this.view).map((span) => stripe(span, "incident"));
    const [[from, to], warmUp] = [this.view, this.series.warmUp];
    if (warmUp && warmUp[1] - from > (to - from) / 50) {
      const label = { text: "warm-up", font: { size: 11 }, textangle: -90 };
      shapes.push(stripe([Math.max(warmUp[0], from), warmUp[1]], "rule", { label, y1: scoreTop }));
    }
    return shapes;
  }

  draw() {
    const { series } = this;
    const { threshold } = series;
    // Buttons are changed in place and never hidden, or they would lose the keyboard's focus.
    this.chips.forEach((chip, i) => (chip.ariaPressed = this.shown.has(series.features[i])));
    byId("reset").ariaDisabled = this.view === this.whole;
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
      const rate = panel.rate ? ` rate ${panel.rate}` : "";
      const room = (byId("series").clientWidth - 60) / LETTER_PIXELS - rate.length;
      label(`<b>${plain(panel.name ?? "Score", Math.max(room, 12))}</b>${rate}`, "ink", { x: 0, xanchor: "left", y: top, yref: "paper" });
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
