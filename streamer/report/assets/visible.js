// Picks what to draw at the present zoom, so that drawing costs the same however much the page holds.

const COLUMNS = 700; // A view is cut into this many, and a line keeps its high and its low in each.
const MARKER_COLUMNS = 350; // Anomalies that share a cell of this grid share a marker, until one zooms in.
const MARKER_ROWS = 16;
const MAX_WIDENED_STRIPES = 50;

function firstAtLeast(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The places of the points to draw for the view [from, to]: runs of the line between gaps, and markers.
function visible({ x, y, marked, gaps }, [from, to]) {
  const [start, end] = [Math.max(firstAtLeast(x, from) - 1, 0), Math.min(firstAtLeast(x, to) + 1, x.length)];
  const column = (i, columns) => Math.floor(((x[i] - from) / (to - from)) * columns);
  const shows = (i) => start < i && i < end && x[i] - x[i - 1] > (to - from) / COLUMNS;
  const edges = [start, ...gaps.filter(shows), end];
  let [least, most] = [Infinity, -Infinity];
  const runs = edges.slice(1).map((stop, number) => {
    const run = new Set(edges[number] < stop ? [edges[number]] : []);
    for (let i = edges[number]; i < stop;) {
      let [low, high] = [i, i];
      for (const here = column(i, COLUMNS); i < stop && column(i, COLUMNS) === here; i++) {
        if (y[i] < y[low]) low = i;
        if (y[i] > y[high]) high = i;
      }
      run.add(Math.min(low, high)).add(Math.max(low, high));
      [least, most] = [Math.min(least, y[low]), Math.max(most, y[high])];
    }
    return run.size ? [...run.add(stop - 1)] : [];
  });
  const markers = new Map();
  for (let i = start; i < end; i++) {
    if (!marked[i]) continue;
    const row = Math.floor(((y[i] - least) / (most - least || 1)) * (MARKER_ROWS - 1));
    const cell = column(i, MARKER_COLUMNS) * MARKER_ROWS + row;
    if (!markers.has(cell) || y[i] > y[markers.get(cell)]) markers.set(cell, i);
  }
  return { runs, markers: [...markers.values()] };
}

// Incidents within the view. Brief ones are widened to be seen, unless so many would cover the calm between them.
function stripes(spans, [from, to]) {
  const least = (to - from) / 300;
  const inView = Array.from(spans.from, (begin, i) => [begin, spans.to[i]]).filter(
    ([begin, end]) => end >= from && begin <= to,
  );
  if (inView.length <= MAX_WIDENED_STRIPES)
    return inView.map(([begin, end]) => [begin - least / 2, end + least / 2]);
  const joined = [];
  for (const [begin, end] of inView.filter(([begin, end]) => end - begin > least)) {
    if (begin <= joined.at(-1)?.[1]) joined.at(-1)[1] = Math.max(joined.at(-1)[1], end);
    else joined.push([begin, end]);
  }
  return joined;
}
