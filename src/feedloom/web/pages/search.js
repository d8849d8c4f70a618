import { h } from "../lib/dom.js";
import { searchLink } from "../lib/router.js";
import { searchBox, suggestionsPanel, trendsPanel } from "../parts/discover.js";
import { notice, pageHeader, tabs } from "../parts/frame.js";
import { pagedList } from "../parts/list.js";
import { personRow } from "../parts/people.js";
import { postCard } from "../parts/post.js";

const TABS = { top: "Top", latest: "Latest", people: "People" };
const SYNTAX = ['"a phrase"', "#tag", "@mention", "from:handle", "-without", "since:2026-01-31"];

export function searchPage({ query, signal }) {
  const q = query.get("q");
  const tab = Object.hasOwn(TABS, query.get("tab")) ? query.get("tab") : "top";
  const syntax = h("span.syntax", SYNTAX.map((example) => h("code", example)));
  if (!q) return [pageHeader("Explore"), h("div.explore", searchBox(), syntax, trendsPanel(10, signal), suggestionsPanel())];

  const source = tab === "people"
    ? { path: "/search/users", query: { q }, render: personRow }
    : { path: "/search/posts", query: { q, order: tab }, render: postCard };
  const empty = notice("search", "No results", "Try other words, or fewer.", tab !== "people" && syntax);
  const beside = tabs("Results", Object.entries(TABS).map(([key, label]) => [label, searchLink(q, key), key === tab]));
  return [
    pageHeader("Search", { back: true, beside }),
    h("div.query", searchBox(q, tab)),
    pagedList({ ...source, empty, signal }).element,
  ];
}
