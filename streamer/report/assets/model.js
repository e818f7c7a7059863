// The clusters and the self-organising map.

const MAX_LABELLED_CELLS = 150;
const percent = (share) => `${(100 * share).toFixed(share < 0.01 ? 2 : 1)}%`;

function clusterTraces({ clusters, features }, view, solid) {
  const at = ([x, y, z]) => ({ type: solid ? "scatter3d" : "scatter", mode: "markers", x, y, z });
  const onFloor = ([x, y]) => [x, y ?? x.map(() => 0)];
  const dots = (places, name, size, opacity) => ({
    ...at(solid ? places : onFloor(places)),
    name,
    hoverinfo: "skip",
    marker: { color: colour(name), size: solid ? size / 2 : size, opacity },
  });
  const describe = (number, i) =>
    [`<b>${clusters.rare[i] ? "Rare cluster" : "Cluster"} ${number}</b>: ${percent(clusters.shares[i])} of recent points`]
      .concat(features.map((name, column) => `${plain(name, 40)}: ${clusters.centres[i][column]}`))
      .join("<br>");
  const [x, y = clusters.shares, z] = view.centres;
  const centres = {
    ...at([x, y, z]),
    name: "centre",
    hoverinfo: "text",
    hovertext: clusters.numbers.map(describe),
    marker: {
      color: clusters.rare.map((rare) => colour(rare ? "muted" : "observed")),
      symbol: clusters.rare.map((rare) => (rare ? "circle-open" : "circle")),
      opacity: 0.75,
      size: clusters.shares.map((share) => 6 + (solid ? 10 : 18) * Math.sqrt(share / clusters.shares[0])),
      line: { color: "#fff", width: 1 },
    },
  };
  if (view.axes.length === 1) {
    const stems = { array: y.map(() => 0), arrayminus: y, symmetric: false };
    centres.error_y = { ...stems, width: 0, thickness: 1, color: colour("observed") };
  }
  const anomalies = {
    ...dots(view.anomalous, "anomaly", 8, 0.85),
    hoverinfo: "text",
    hovertext: clusters.captions.map((lines) => ["<b>Anomaly</b>", ...lines.map((line) => plain(line))].join("<br>")),
  };
  return [dots(view.normal, "sample", 4, 0.55), centres, anomalies];
}

function showClusters(model) {
  const { clusters, features } = model;
  const [flat, solid] = clusters.views;
  const titled = (text, more, scene) =>
    axis({ title: { text: plain(text, 50, scene), font: { size: 12 } }, ...more });
  const projected = flat.projected
    ? " With more features than axes, points are projected on the model's principal components."
    : "";
  byId("clusters-note").textContent = model.origin + projected;
  byId("clusters-3d").hidden = !solid;
  const shares = titled("share of recent points", { tickformat: ".0%" });
  const layout = { xaxis: titled(flat.axes[0]), yaxis: flat.axes.length > 1 ? titled(flat.axes[1]) : shares };
  draw("clusters-2d", clusterTraces(model, flat, false), layout);
  if (solid) {
    const [xaxis, yaxis, zaxis] = solid.axes.map((text) =>
      titled(solid.projected ? text.split(",")[0] : text, { nticks: 5 }, true),
    );
    const scene = {
      xaxis,
      yaxis,
      zaxis,
      aspectmode: "cube",
      camera: { eye: { x: 1.55, y: 1.45, z: 0.8 }, center: { z: -0.2 } },
    };
    const margin = { l: 0, r: 0, t: 0, b: 0 };
    draw("clusters-3d", clusterTraces(model, solid, true), { scene, margin, dragmode: "turntable" }, { scrollZoom: false });
  }
  const row = (number, i) => tableRow([number, percent(clusters.shares[i]), ...clusters.centres[i]]);
  fillTable(byId("centres"), ["Cluster", "Share", ...features], clusters.numbers.map(row));
}

function heatmap(target, z, colours, more, ...overlays) {
  const trace = {
    type: "heatmap",
    z,
    colorscale: colours.map((shade, i) => [i / (colours.length - 1), shade]),
    colorbar: { thickness: 8, outlinewidth: 0, xpad: 4, ypad: 2, nticks: 5, exponentformat: "SI" },
    xgap: z[0].length > 16 ? 0 : 2,
    ygap: z.length > 16 ? 0 : 2,
    customdata: z.map((cells, row) => cells.map((_, column) => row * cells.length + column)),
    hovertemplate: "cell %{customdata}: %{z:,.6~g}<extra></extra>",
    ...more,
  };
  const hidden = { visible: false, fixedrange: true };
  const margin = { l: 0, r: 50, t: 6, b: 4 };
  const xaxis = { ...hidden, range: [-0.5, z[0].length - 0.5] };
  const yaxis = { ...hidden, range: [z.length - 0.5, -0.5] };
  return draw(target, [trace, ...overlays], { xaxis, yaxis, margin, dragmode: false });
}

// A dot in the corner of each cell that some of the sampled anomalies are nearest to.
function anomalyMarks(anomalyCells, { hits }) {
  const [cells, columns] = [[...new Set(anomalyCells)], hits[0].length];
  const amount = (cell) => anomalyCells.filter((other) => other === cell).length;
  return {
    name: "anomaly",
    mode: "markers",
    x: cells.map((cell) => (cell % columns) + 0.3),
    y: cells.map((cell) => Math.floor(cell / columns) - 0.3),
    marker: { color: colour("anomaly"), size: 10, line: { color: "#fff", width: 1 } },
    hoverinfo: "text",
    hovertext: cells.map((cell) => `cell ${cell}: nearest to ${amount(cell)} of the anomalies drawn above`),
  };
}

function showMap({ map, features, anomalyCells }) {
  const hits = {
    text: map.hits,
    texttemplate: map.hits.flat().length <= MAX_LABELLED_CELLS ? "%{text}" : "",
    hovertemplate: "cell %{customdata}: %{text} hits, %{z:.2f} deviations from its neighbours<extra></extra>",
  };
  heatmap("u-matrix", map.distances, ["#f1f5f9", "#94a3b8", "#1e293b"], hits, anomalyMarks(anomalyCells, map));
  byId("planes")
    .querySelectorAll(".js-plotly-plot")
    .forEach((plot) => Plotly.purge(plot));
  const figures = features.map((name) =>
    element("figure", {}, element("figcaption", {}, name), element("div", {})),
  );
  byId("planes").style.setProperty("--across", Math.ceil(Math.sqrt(features.length)));
  byId("planes").replaceChildren(...figures);
  figures.forEach((figure, i) => heatmap(figure.lastChild, map.planes[i], ["#eff6ff", "#60a5fa", "#1e3a8a"]));
}
