// Ways to find something new: the search box, trends, and people to follow.
import { get } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { placeKey, placeName, plural } from "../lib/format.js";
import { searchLink } from "../lib/router.js";
import { isMe, place, session } from "../lib/session.js";
import { failure, field, form, skeleton } from "./frame.js";
import { icon } from "./icons.js";
import { openDialog } from "./overlays.js";
import { personRow } from "./people.js";

const TRENDS_REFRESH_MS = 60_000;

export function searchBox(value, tab) {
  const input = h("input", { type: "search", dir: "auto", value, placeholder: "Search posts and people", "aria-label": "Search" });
  function onsubmit(event) {
    event.preventDefault();
    if (input.value.trim()) location.hash = searchLink(input.value.trim(), tab);
    event.target.reset();
  }
  return h("form.search", { role: "search", onsubmit }, icon("search"), input);
}

const trendRow = ({ name, postCount, context }) =>
  h("li", h("a", { href: searchLink(name.includes(" ") ? `"${name}"` : name) },
    h("bdi", name), h("small", [context, plural(postCount, "post")].filter(Boolean).join(" · "))));

export function trendsPanel(limit, signal) {
  const list = h("div", skeleton(2));
  const places = h("select", { "aria-label": "Place", onchange: () => (places.value === "?" ? ask() : choose(places.value)) });
  let chosen = place.get() ?? "";

  function offerPlaces() {
    const home = session.me.location ?? "";
    const known = new Set(["", home.split("/")[0], home, chosen]);
    show(places, [...known].map((key) => h("option", { value: key, selected: key === chosen }, placeName(key) || "Worldwide")),
      h("option", { value: "?" }, "Elsewhere…"));
  }

  async function refresh() {
    const location = chosen;
    const content = await get("/trends", { location, limit }).then(
      ({ items }) => (items.length ? h("ol", items.map(trendRow)) : h("p.aside", "Nothing is trending right now.")),
      (problem) => failure(problem, refresh),
    );
    if (location === chosen) show(list, content);
  }

  function choose(key) {
    place.set((chosen = key));
    offerPlaces();
    refresh();
  }

  function ask() {
    offerPlaces();
    const dialog = openDialog("Trends elsewhere", form("Show trends", ({ location }) => {
      choose(placeKey(location));
      dialog.close();
    }, field("Place", { name: "location", required: true, maxlength: 100, autofocus: true }, "A country, or a city and its country: Kyoto, Japan")));
    dialog.classList.add("narrow");
  }

  const timer = setInterval(() => !document.hidden && !list.contains(document.activeElement) && refresh(), TRENDS_REFRESH_MS);
  signal?.addEventListener("abort", () => clearInterval(timer));
  offerPlaces();
  refresh();
  return h("section.panel.trends", { "aria-label": "Trends" }, h("header", h("h2", "Trending"), places), list);
}

/** People followed by a few of those the user follows, and the user's own followers; the best known first. */
async function suggestions() {
  const { items: friends } = await get("/users/me/following", { limit: 3 });
  const paths = ["/users/me/followers", ...friends.map((friend) => `/users/${friend.userId}/following`)];
  const people = (await Promise.all(paths.map((path) => get(path, { limit: 40 })))).flatMap((page) => page.items);
  return [...new Map(people.map((user) => [user.userId, user])).values()]
    .filter((user) => !(isMe(user) || user.followedByMe || user.requestedByMe || user.mutedByMe || user.blockedByMe))
    .sort((a, b) => b.followerCount - a.followerCount)
    .slice(0, 3);
}

/** Stays hidden when there is nobody to suggest, or the lists cannot be read. */
export function suggestionsPanel() {
  const panel = h("section.panel.suggestions", { hidden: true, "aria-label": "People to follow" });
  suggestions().catch(() => []).then((people) => {
    show(panel, h("header", h("h2", "People to follow")), people.map((user) => personRow(user))).hidden = !people.length;
  });
  return panel;
}
