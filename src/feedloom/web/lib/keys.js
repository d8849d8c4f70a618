import { openComposer } from "../parts/compose.js";

const focusedPost = () => document.activeElement.closest(".post");
const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const press = (selector) => () => focusedPost()?.querySelector(selector).click();

function step(by) {
  const posts = visible("main .post");
  const from = posts.indexOf(focusedPost());
  const next = from < 0 ? posts.find((post) => post.getBoundingClientRect().top > 0) : posts[from + by];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "center" });
}

function search() {
  const [box] = visible("input[type=search]");
  if (box) box.focus();
  else location.hash = "#/search";
}

export const SHORTCUTS = {
  j: ["Next post", () => step(1)],
  k: ["Previous post", () => step(-1)],
  o: ["Open the conversation", press(".permalink")],
  l: ["Like", press(".like")],
  r: ["Reply", press(".reply")],
  n: ["New post", () => openComposer()],
  "/": ["Search", search],
};

export function onKey(event) {
  const busy = event.target.closest("input, textarea, select, dialog, [popover]");
  if (busy || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(SHORTCUTS, event.key)) return;
  event.preventDefault();
  SHORTCUTS[event.key][1]();
}
