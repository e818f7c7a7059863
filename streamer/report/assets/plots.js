// What every part of the page shares. Users' text enters the page only through element() and plain().

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
const byTouch = matchMedia("(pointer: coarse)").matches; // A drag must then scroll the page, not zoom a plot.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fillTable(table, headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", {}, heading)));
  table.replaceChildren(element("thead", {}, head), element("tbody", {}, ...rows));
}

const tableRow = (cells, properties = {}) =>
  element("tr", properties, ...cells.map((c) => element("td", {}, c)));

// plotly reads tags, entities, $TeX$ and %{templates} in its text. Its 3D scenes read tags but not entities,
// so there a zero-width space breaks the tags.
function plain(text, limit = 80, scene = false) {
  const [letters, half] = [[...text], Math.floor(limit / 2)]; // Names often differ only at the end.
  const short = letters.length > limit ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)].join("") : text;
  return scene
    ? short.replace(/</g, "<\u200b")
    : short.replace(/[&<>$%]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

// Parses an embedded JSON element; {f8: base64} and {u1: base64} become typed arrays.
function embedded(id) {
  return JSON.parse(byId(id).textContent, (_, value) => {
    const packed = value?.f8 ?? value?.u1;
    if (packed === undefined) return value;
    const text = atob(packed);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return "f8" in value ? new Float64Array(bytes.buffer) : bytes;
  });
}

const axis = (more) => ({
  gridcolor: colour("rule"),
  zeroline: false,
  automargin: true,
  exponentformat: "SI",
  ...more,
});

function draw(target, traces, layout, config = {}) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") };
  return Plotly.react(
    target,
    traces,
    {
      font,
      showlegend: false,
      dragmode: byTouch ? false : "zoom",
      margin: { l: 50, r: 10, t: 10, b: 40 },
      ...layout,
    },
    { responsive: true, displayModeBar: false, showSendToCloud: false, showTips: false, ...config },
  );
}
