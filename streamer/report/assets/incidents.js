// The table of incidents.

function showIncidents({ incidents, timed }, { incidents: total, peak }, choose) {
  const reason = ([feature, complaint, share], _, all) =>
    element(
      "div",
      {},
      element("b", {}, feature),
      ` ${complaint} `,
      element("span", { className: "muted" }, all.length > 1 ? `(${share})` : ""),
    );
  const escalation = ({ at, score, why }) =>
    element(
      "div",
      { className: "later" },
      element("div", { className: "muted" }, `Escalated at ${at}, score ${score?.toFixed(1)}`),
      ...why.map(reason),
    );
  const row = (incident) =>
    tableRow(
      [
        incident.started,
        incident.lasted,
        incident.anomalies.toLocaleString("en"),
        incident.peak?.toFixed(1) ?? "",
        element("span", { className: incident.open ? "badge bad" : "badge" }, incident.status),
        element(
          "div",
          {},
          ...incident.why.map(reason),
          ...incident.escalations.map(escalation),
          incident.levels && element("div", { className: "later" }, `Accepted as normal: ${incident.levels}`),
        ),
      ],
      {
        tabIndex: 0,
        onclick: () => choose(incident),
        onkeydown: (event) => {
          if (event.key !== "Enter" && event.key !== " ") return; // To return false would cancel the key.
          event.preventDefault();
          choose(incident);
        },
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
  const none = peak === null ? "Not known: nothing was scored." : "None.";
  const help = "Click one to zoom in on it; the page's address then links to it.";
  byId("incidents-note").textContent = total ? `${listed}. ${help}` : none;
}
