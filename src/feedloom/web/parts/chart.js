import { h, show, svg } from "../lib/dom.js";

const POINTS = 60;
const HEIGHT = 30;

/** The least of 1, 2, 5, 10, 20… that is at least `value`, so the scale seldom moves. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

/** A figure and its recent history. `push(null)` says there was nothing to measure. */
export function chart(title, format, fixedTop) {
  const values = [];
  const now = h("strong", "–");
  const scale = h("small");
  const area = svg("polygon");
  const line = svg("polyline");
  const plot = svg("svg", { viewBox: `0 0 ${POINTS - 1} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true }, area, line);

  function push(value) {
    if (values.push(value) > POINTS) values.shift();
    const top = fixedTop ?? roundUp(Math.max(...values));
    const points = values.flatMap((each, at) => (each === null ? [] : [[POINTS - values.length + at, HEIGHT * (1 - each / top)]]));
    line.setAttribute("points", points.join(" "));
    area.setAttribute("points", points.length ? [[points[0][0], HEIGHT], ...points, [points.at(-1)[0], HEIGHT]].join(" ") : "");
    show(now, value === null ? "–" : format(value));
    show(scale, !fixedTop && format(top));
  }

  return { element: h("section.panel.chart", { "aria-label": title }, h("h3", title), now, scale, plot), push };
}
