import { get } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { failure, skeleton } from "./frame.js";

const keyOf = (item) => item.postId ?? item.userId;

/**
 * An endless list of what `path` returns, each item once. The next page loads as the end comes near.
 * Returns the `element`, with `has(item)`, `add(item, "prepend" | "append")` and `reload()` to change it.
 */
export function pagedList({ path, query, render, empty, end, signal, onPage }) {
  const items = h("div.items");
  const footer = h("div.list-end");
  const shown = new Set();
  let cursor = null;
  let latestLoad;

  const nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && load(cursor), { rootMargin: "900px" });
  signal.addEventListener("abort", () => nearEnd.disconnect());

  function add(item, where) {
    if (shown.has(keyOf(item))) return;
    shown.add(keyOf(item));
    items[where](render(item));
  }

  async function load(from) {
    const thisLoad = (latestLoad = Symbol());
    nearEnd.disconnect();
    show(footer, skeleton(shown.size ? 1 : 4));
    const page = await get(path, { ...query, cursor: from }).catch((problem) => ({ problem }));
    if (thisLoad !== latestLoad || signal.aborted) return;
    // A cursor that the server refuses, such as an expired one, will be refused again: start from the top.
    const refused = [400, 410, 422].includes(page.problem?.status);
    if (page.problem) return show(footer, failure(page.problem, () => load(refused ? null : from)));
    if (!from) {
      shown.clear();
      show(items);
    }
    for (const item of page.items) add(item, "append");
    if (page.partial) items.append(h("p.aside", "The server is busy, so some posts may be missing here."));
    cursor = page.nextCursor;
    // The style sheet picks one of the two, so that they stay right as items come and go.
    show(footer, !cursor && [h("div.when-empty", empty), end && h("p.aside.when-filled", end)]);
    if (cursor) nearEnd.observe(footer);
    onPage?.(page);
  }

  load(null);
  return { element: h("div.list", items, footer), has: (item) => shown.has(keyOf(item)), add, reload: () => load(null) };
}
