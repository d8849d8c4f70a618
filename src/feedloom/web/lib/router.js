import { h } from "./dom.js";

const PAGES_KEPT = 5;

export const profileLink = (user) => `#/@${user.handle}`;
export const postLink = (postId) => `#/post/${postId}`;
export const searchLink = (q, tab) => `#/search?${new URLSearchParams({ q, ...(tab && { tab }) })}`;

/** Pages visited lately stay in the document, hidden, so that Back returns to the same place in the same list. */
const kept = new Map();
let current;

function drop(hash) {
  kept.get(hash)?.life.abort();
  kept.get(hash)?.element.remove();
  kept.delete(hash);
}

function build(routes, hash) {
  const [path, search] = hash.slice(1).split(/\?(.*)/s);
  const [pattern, render] = routes.find(([pattern]) => pattern.test(path));
  const life = new AbortController();
  const content = render({ ...path.match(pattern).groups, query: new URLSearchParams(search), signal: life.signal });
  return { element: h("div.page", content), life, scroll: 0 };
}

/** Shows in `outlet` the page that the address names. `routes` is a list of `[pattern, render]`; the first match wins. */
export function startRouter(outlet, routes, onVisit) {
  history.scrollRestoration = "manual";

  function visit() {
    const hash = location.hash || "#/";
    const returning = history.state?.visited && kept.get(hash);
    const previous = current;
    if (previous) {
      previous.scroll = scrollY;
      previous.focus = previous.element.contains(document.activeElement) && document.activeElement;
      previous.element.hidden = true;
    }
    if (!returning) drop(hash);
    current = returning || build(routes, hash);
    kept.delete(hash);
    kept.set(hash, current);
    if (kept.size > PAGES_KEPT) drop(kept.keys().next().value);
    history.replaceState({ visited: true }, "");
    if (!returning) outlet.append(current.element);
    current.element.hidden = false;
    scrollTo(0, current.scroll);
    const heading = current.element.querySelector("h1");
    document.title = `${heading.textContent} · Feedloom`;
    if (previous) (current.focus || heading).focus({ preventScroll: true });
    onVisit(hash);
  }

  addEventListener("hashchange", visit);
  document.addEventListener("stale", () => {
    [...kept.keys()].forEach(drop);
    visit();
  });
  // A link to the page already shown fires no event of its own; people expect it to refresh.
  document.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.target.closest("a")?.getAttribute("href") !== (location.hash || "#/")) return;
    event.preventDefault();
    history.replaceState(null, "");
    visit();
  });
  visit();
}
