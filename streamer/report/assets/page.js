// The overview, and the choice of key.

const overview = embedded("overview");
let drawModel = () => {}; // The model's plots are slow to draw, so they wait until they are about to be seen.
const watcher = new IntersectionObserver(
  (entries) => entries.some((entry) => entry.isIntersecting) && drawModel(),
);
addEventListener("beforeprint", () => drawModel());

function showKey(number) {
  const { series, model } = embedded(`key-${number}`);
  const { name, incidents } = overview.index[number];
  [...byId("keys").children].forEach((button, i) => (button.ariaPressed = i === number));
  document.querySelectorAll(".key-name").forEach((label) => (label.textContent = name));
  document.querySelectorAll(".sampled").forEach((label) => (label.hidden = !series));
  byId("series-card").hidden = byId("incidents-card").hidden = !series;
  byId("clusters-card").hidden = byId("map-card").hidden = !model;
  byId("no-model").hidden = Boolean(model);
  if (series) showIncidents(new SeriesView(series, overview.threshold), incidents);
  watcher.disconnect();
  drawModel = () => {
    watcher.disconnect();
    if (!model) return;
    showClusters(model);
    showMap(model);
  };
  watcher.observe(byId("clusters-card"));
  watcher.observe(byId("map-card"));
}

function keyButton({ name, points, incidents, peak }, number) {
  const facts =
    incidents === undefined
      ? count(points, "point")
      : peak === null
        ? "warming up"
        : count(incidents, "incident");
  const badge = element(
    "span",
    { className: incidents ? "badge bad" : "badge", title: "Peak score" },
    peak?.toFixed(1),
  );
  badge.hidden = typeof peak !== "number";
  const parts = [element("b", {}, name || "(no key)"), element("span", { className: "muted" }, facts), badge];
  return element("button", { onclick: () => showKey(number) }, ...parts);
}

byId("period").textContent = overview.period;
byId("figures").append(
  ...overview.figures.map(([name, value]) =>
    element("div", {}, element("dd", {}, value), element("dt", {}, name)),
  ),
);
byId("index").hidden = !overview.figures.some(([name]) => name === "Keys");
byId("index-note").textContent = overview.indexNote;
byId("keys").append(...overview.index.map(keyButton));
showKey(0);
