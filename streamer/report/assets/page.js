// The overview, and the choice of key and incident, which the address holds: #key=web-1&incident=ID.

const overview = embedded("overview");
let drawModel = () => {}; // The model's plots are slow to draw, so they wait until they are about to be seen.
const watcher = new IntersectionObserver(
  (entries) => entries.some((entry) => entry.isIntersecting) && drawModel(),
);
addEventListener("beforeprint", () => drawModel());
let current = {}; // The key on show: its number and, if it has a series, that one's view.

function showKey(number) {
  const { series, model } = embedded(`key-${number}`);
  const { name } = overview.index[number];
  [...byId("keys").children].forEach((button, i) => (button.ariaPressed = i === number));
  document.querySelectorAll(".key-name").forEach((label) => (label.textContent = name));
  document.querySelectorAll(".sampled").forEach((label) => (label.hidden = !series));
  byId("series-card").hidden = byId("incidents-card").hidden = !series;
  byId("clusters-card").hidden = byId("map-card").hidden = !model;
  byId("no-model").hidden = Boolean(model);
  current = { number, view: series && new SeriesView(series) };
  if (series) showIncidents(series, overview.index[number], ({ id }) => go({ key: name, incident: id }));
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

function go(place) {
  const address = `#${new URLSearchParams(place)}`;
  if (address !== location.hash) history.pushState(null, "", address);
  followAddress();
}

function followAddress() {
  const place = new URLSearchParams(location.hash.slice(1));
  const number = place.has("key") ? overview.index.findIndex(({ name }) => name === place.get("key")) : 0;
  const id = place.get("incident");
  if (!id || number !== current.number) showKey(Math.max(number, 0));
  const incidents = current.view?.series.incidents ?? [];
  const row = incidents.findIndex((incident) => incident.id === id);
  [...(byId("incidents").tBodies[0]?.rows ?? [])].forEach((each, i) => (each.ariaCurrent = i === row));
  byId("not-here").hidden = number >= 0 && (!id || row >= 0);
  if (row < 0) return;
  current.view.focus(incidents[row]);
  byId("series-card").scrollIntoView({ behavior: "smooth" });
}

function keyButton({ name, points, incidents, peak }) {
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
  return element("button", { onclick: () => go({ key: name }) }, ...parts);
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
byId("notices").append(...(overview.notices ?? []).map((text) => element("p", { className: "notice" }, text)));
addEventListener("hashchange", followAddress);
followAddress();
