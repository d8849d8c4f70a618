import { h, hear, show } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { isMe } from "../lib/session.js";
import { watchFeed } from "../lib/stream.js";
import { composer } from "../parts/compose.js";
import { notice, pageHeader, tabs } from "../parts/frame.js";
import { icon } from "../parts/icons.js";
import { pagedList } from "../parts/list.js";
import { avatar } from "../parts/people.js";
import { postCard } from "../parts/post.js";

const MAX_WAITING = 99;

export function homePage({ order = "latest", signal }) {
  const waiting = new Map();
  const dock = h("div.pill-dock", { "aria-live": "polite" });
  const label = h("span");
  const faces = h("span.faces");
  // The pill reads the feed afresh instead of showing what it collected, which may have been deleted since.
  const pill = h("button.pill", { onclick: showNew }, icon("up"), faces, label);
  let watching = false;

  const list = pagedList({
    path: "/feed",
    query: { order },
    render: postCard,
    empty: notice("home", "Your feed starts here", "Write a first post, or find people to follow.",
      h("a.button", { href: "#/search" }, "Explore")),
    end: "You have reached the very first post.",
    signal,
    onPage({ sinceCursor }) {
      if (order === "latest" && !watching) watchFeed(sinceCursor, signal, arrived);
      watching = true;
      paintPill();
    },
  });

  function paintPill() {
    for (const [postId, post] of waiting) if (list.has(post)) waiting.delete(postId);
    const authors = new Map([...waiting.values()].map(({ author }) => [author.userId, author]));
    show(faces, [...authors.values()].slice(-3).map(avatar));
    show(label, waiting.size > MAX_WAITING ? `${MAX_WAITING}+ new posts` : plural(waiting.size, "new post"));
    if (!waiting.size) pill.remove();
    else if (!pill.isConnected) dock.append(pill);
  }

  function arrived(post) {
    if (!isMe(post.repostedBy ?? post.author) && waiting.size <= MAX_WAITING) waiting.set(post.postId, post);
    paintPill();
  }

  async function showNew() {
    waiting.clear();
    paintPill();
    scrollTo(0, 0);
    await list.reload();
    list.element.querySelector(".post")?.focus({ preventScroll: true });
  }

  hear("posted", signal, (post) => list.add(post, "prepend"));
  const orders = tabs("Order", [["Latest", "#/", order === "latest"], ["Top", "#/top", order === "top"]]);
  return [pageHeader("Home", { beside: [orders, dock] }), composer(), list.element];
}
