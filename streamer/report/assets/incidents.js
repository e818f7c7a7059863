// The table of incidents.

function showIncidents(view, total) {
  const { incidents, timed } = view.series;
  const reason = ([feature, complaint, share], _, all) =>
    element(
      "div",
      {},
      element("b", {}, feature),
      ` ${complaint} `,
      element("span", { className: "muted" }, all.length > 1 ? `(${share})` : ""),
    );
  const row = (incident) =>
    tableRow(
      [
        incident.started,
        incident.lasted,
        incident.anomalies.toLocaleString("en"),
        incident.peak?.toFixed(1) ?? "",
        element(
          "span",
          { className: incident.open ? "badge bad" : "badge" },
          incident.open ? "open" : "resolved",
        ),
        element("div", {}, ...incident.why.map(reason)),
      ],
      {
        tabIndex: 0,
        onclick: () => view.focus(incident),
        onkeydown: (event) => event.key === "Enter" && view.focus(incident),
      },
    );
  const headings = [
    timed ? "Started (UTC)" : "Started",
    "Lasted",
    "Anomalies",
    "Peak score",
    "State",
    "Why, at the peak",
  ];
  fillTable(byId("incidents"), headings, incidents.map(row));
  byId("incidents").hidden = !total;
  const listed =
    total > incidents.length
      ? `The worst ${incidents.length} of ${count(total, "incident")}`
      : `${count(total, "incident")}, worst first`;
  byId("incidents-note").textContent = total ? `${listed}. Click one to zoom in on it.` : "None.";
}
