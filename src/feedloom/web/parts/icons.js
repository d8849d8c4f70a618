import { svg } from "../lib/dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;

const PATHS = {
  back: "M19 12H5m6-6-6 6 6 6",
  block: `${circle(12, 12, 8.5)}M6 6l12 12`,
  calendar: "M4.5 6h15v14h-15zM4.5 10.5h15M8.5 3.5v4M15.5 3.5v4",
  chart: "M4 4v16h16M8 15l3.5-4.5 3 2.5L19 7",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6 6 18",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  home: "M4 10.5 12 3.5l8 7V20h-5.5v-6h-5v6H4z",
  like: "M12 20C6.5 16.5 3.5 13 3.5 9.3A4.5 4.5 0 0 1 12 7.2a4.5 4.5 0 0 1 8.5 2.1c0 3.7-3 7.2-8.5 10.7z",
  link: "M9.5 14.5l5-5M11 6.5l1.5-1.5a4.6 4.6 0 0 1 6.5 6.5L17.5 13M13 17.5 11.5 19A4.6 4.6 0 0 1 5 12.5L6.5 11",
  lock: "M5.5 11h13v9h-13zM8.5 11V7.5a3.5 3.5 0 0 1 7 0V11",
  more: circle(5.5, 12, 0.8) + circle(12, 12, 0.8) + circle(18.5, 12, 0.8),
  mute: "M3.5 9.5h3.5L12 5v14l-5-4.5H3.5zM16 9.5l5 5M21 9.5l-5 5",
  person: `${circle(12, 8, 4)}M4.5 20.5c.5-4 3.5-5.5 7.5-5.5s7 1.5 7.5 5.5`,
  picture: `M4 4.5h16v15H4zM4 16.5l5-5 4.5 4.5 2.5-2.5 4 4${circle(15.5, 9, 1)}`,
  pin: `M12 21c-4.5-4.5-6.5-7.7-6.5-11a6.5 6.5 0 0 1 13 0c0 3.3-2 6.5-6.5 11z${circle(12, 10, 2)}`,
  reply: "M4 20l1.2-4.2A8.2 8.2 0 1 1 8.3 19z",
  repost: "M5 11.5V10a3 3 0 0 1 3-3h11m-3-3 3 3-3 3M19 12.5V14a3 3 0 0 1-3 3H5m3 3-3-3 3-3",
  requests: `${circle(10, 8, 4)}M3 20.5c.5-4 3-5.5 7-5.5 1.2 0 2.2.1 3 .4M18.5 14v6M15.5 17h6`,
  search: `${circle(10.5, 10.5, 6.5)}M15.5 15.5l5 5`,
  settings: `M4 7h8m5 0h3M4 17h3m5 0h8${circle(14.5, 7, 2.5)}${circle(9.5, 17, 2.5)}`,
  trash: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  up: "M12 19V5m-6 6 6-6 6 6",
  warning: `${circle(12, 12, 8.5)}M12 7.5V13M12 16.3v.2`,
};

/** Without a label an icon is decoration, and screen readers pass over it. */
export function icon(name, label) {
  const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": true };
  return svg(`svg.icon.icon-${name}`, { viewBox: "0 0 24 24", ...meaning }, svg("path", { d: PATHS[name] }));
}
