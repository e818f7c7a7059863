// The features and the score against time, and the table of incidents.

const FEATURES_AT_FIRST = 3;
const COLUMNS = 700; // A view is cut into this many, and a line keeps its high and its low in each.
const MARKER_COLUMNS = 350; // Anomalies that share a cell of this grid share a marker, until one zooms in.
const MARKER_ROWS = 16;
const PANEL = { feature: 150, score: 110, gap: 30 }; // Heights in pixels.

function firstAtLeast(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The places of the points to draw for the view [from, to]: those on the line, and those with a marker.
function visible({ x, y, marked }, [from, to]) {
  const [start, end] = [Math.max(firstAtLeast(x, from) - 1, 0), Math.min(firstAtLeast(x, to) + 1, x.length)];
  const column = (i, columns) => Math.floor(((x[i] - from) / (to - from)) * columns);
  const line = new Set();
  let [least, most] = [Infinity, -Infinity];
  for (let i = start; i < end; ) {
    let [low, high] = [i, i];
    for (const here = column(i, COLUMNS); i < end && column(i, COLUMNS) === here; i++) {
      if (y[i] < y[low]) low = i;
      if (y[i] > y[high]) high = i;
    }
    line.add(Math.min(low, high)).add(Math.max(low, high));
    [least, most] = [Math.min(least, y[low]), Math.max(most, y[high])];
  }
  const markers = new Map();
  for (let i = start; i < end; i++) {
    if (!marked[i]) continue;
    const row = Math.floor(((y[i] - least) / (most - least || 1)) * (MARKER_ROWS - 1));
    const cell = column(i, MARKER_COLUMNS) * MARKER_ROWS + row;
    if (!markers.has(cell) || y[i] > y[markers.get(cell)]) markers.set(cell, i);
  }
  return { line: [...line], markers: [...markers.values()] };
}

// Incidents within the view, joined where they would touch.
function bands(spans, [from, to]) {
  const margin = (to - from) / 500;
  const joined = [];
  spans.from.forEach((begin, i) => {
    if (spans.to[i] < from || begin > to) return;
    const last = joined.at(-1);
    if (last && begin - margin <= last[1]) last[1] = Math.max(last[1], spans.to[i] + margin);
    else joined.push([begin - margin, spans.to[i] + margin]);
  });
  return joined;
}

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
  fromAxis = (x) => (this.series.timed ? byId("series")._fullLayout.xaxis.r2l(x) : x);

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
    this.zoom([Math.max(incident.from - margin, this.whole[0]), Math.min(incident.to + margin, this.whole[1])]);
    byId("series-card").scrollIntoView({ behavior: "smooth" });
  }

  chips() {
    const chip = (feature) => {
      const onclick = () => {
        if (!this.shown.delete(feature)) this.shown.add(feature);
        this.draw();
      };
      return element("button", { onclick, title: feature.name, ariaPressed: this.shown.has(feature) }, feature.name);
    };
    byId("features").replaceChildren(...(this.series.features.length > 1 ? this.series.features.map(chip) : []));
  }

  traces(data, yaxis) {
    const { line, markers } = visible(data, this.view);
    const trace = (name, places, values, style) => ({
      name,
      yaxis,
      x: places.map((i) => this.toAxis(data.x[i])),
      y: places.map((i) => values[i]),
      mode: "lines",
      hovertemplate: `${name} %{y:,.${name === "expected" ? 6 : 12}~g}<extra></extra>`,
      ...style,
    });
    const stroke = (name, width) => ({ line: { color: colour(name), width } });
    const dots = { mode: "markers", marker: { color: colour("anomaly"), size: 6 }, hoverinfo: "skip", hovertemplate: "" };
    const lines = data.expected
      ? [trace("observed", line, data.y, stroke("observed", 1.3)), trace("expected", line, data.expected, { ...stroke("expected", 1.3), opacity: 0.85 })]
      : [trace("score", line, data.y, stroke("muted", 1))];
    return [...lines, trace("anomaly", markers, data.y, dots)];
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
    const band = { y0: 0, y1: 1 - PANEL.gap / total, yref: "paper", fillcolor: colour("incident"), opacity: 0.7, line: { width: 0 }, layer: "below" };
    const layout = {
      height: total + 50,
      margin: { l: 50, r: 10, t: 0, b: 50 },
      hovermode: "x unified",
      hoversubplots: "axis",
      xaxis: axis({
        type: series.timed ? "date" : "linear",
        range: this.view.map(this.toAxis),
        anchor: scoreAxis,
        title: { text: series.timed ? "time (UTC)" : "offset in the input", font: { size: 12 }, standoff: 6 },
        hoverformat: series.timed ? "%Y-%m-%d %H:%M:%S" : ",d",
        spikethickness: 1,
      }),
      annotations: [],
      shapes: bands(series.spans, this.view).map(([begin, end]) => ({ ...band, x0: this.toAxis(begin), x1: this.toAxis(end) })),
    };
    const label = { xref: "paper", yanchor: "bottom", showarrow: false };
    let above = 0;
    const traces = panels.flatMap((panel, i) => {
      const [suffix, top] = [i ? i + 1 : "", 1 - (above + PANEL.gap) / total];
      above += PANEL.gap + heights[i];
      layout[`yaxis${suffix}`] = axis({ domain: [Math.max(1 - above / total, 0), top], fixedrange: true, nticks: 6 });
      const text = `<b>${plain(panel.name ?? "Score")}</b>`;
      layout.annotations.push({ ...label, text, x: 0, y: top, yref: "paper", font: { color: colour("ink") } });
      return this.traces(panel, `y${suffix}`);
    });
    layout[scoreAxis.replace("y", "yaxis")].autorangeoptions = { include: [0, 1.3 * threshold], minallowed: 0 };
    const level = { y0: threshold, y1: threshold, yref: scoreAxis };
    layout.shapes.push({ ...level, x0: 0, x1: 1, xref: "paper", type: "line", line: { color: colour("anomaly"), width: 1, dash: "dash" } });
    layout.annotations.push({ ...label, text: `threshold ${threshold}`, x: 1, y: threshold, yref: scoreAxis, font: { color: colour("anomaly") } });
    if (series.warmUp && series.warmUp[1] - this.view[0] > (this.view[1] - this.view[0]) / 50) {
      const [x0, x1] = [Math.max(series.warmUp[0], this.view[0]), series.warmUp[1]].map(this.toAxis);
      const label = { text: "warm-up", font: { size: 11, color: colour("muted") }, textangle: -90, textposition: "bottom center" };
      layout.shapes.push({ ...band, x0, x1, fillcolor: colour("rule"), label });
    }
    byId("series").style.height = `${layout.height}px`;
    return draw("series", traces, layout, { doubleClick: "autosize" });
  }
}

function showIncidents(view, total) {
  const { incidents, timed } = view.series;
  const reason = ([feature, value, expected, share], _, all) =>
    element("div", {}, element("b", {}, feature), ` was ${value}, expected ${expected} `,
      element("span", { className: "muted" }, all.length > 1 ? `(${share})` : ""));
  const row = (incident) =>
    tableRow(
      [
        incident.started,
        incident.lasted,
        incident.anomalies.toLocaleString("en"),
        incident.peak?.toFixed(1) ?? "",
        element("span", { className: incident.open ? "badge bad" : "badge" }, incident.open ? "open" : "resolved"),
        element("div", {}, ...incident.why.map(reason)),
      ],
      { tabIndex: 0, onclick: () => view.focus(incident), onkeydown: (event) => event.key === "Enter" && view.focus(incident) },
    );
  const headings = [timed ? "Started (UTC)" : "Started", "Lasted", "Anomalies", "Peak score", "State", "Why, at the peak"];
  fillTable(byId("incidents"), headings, incidents.map(row));
  byId("incidents").hidden = !total;
  const listed = total > incidents.length ? `The worst ${incidents.length} of ${count(total, "incident")}` : `${count(total, "incident")}, worst first`;
  byId("incidents-note").textContent = total ? `${listed}. Click one to zoom in on it.` : "None.";
}
