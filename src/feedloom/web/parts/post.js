import { call, get, toggle } from "../lib/api.js";
import { announce, h, show } from "../lib/dom.js";
import { age, count, fullDate } from "../lib/format.js";
import { postLink, profileLink } from "../lib/router.js";
import { isMe } from "../lib/session.js";
import { openComposer } from "./compose.js";
import { gallery, postText } from "./content.js";
import { icon } from "./icons.js";
import { confirmed, menuButton, reporting, toast } from "./overlays.js";
import { avatarLink, avoidEntries, byline, nameOf } from "./people.js";

const cardsOf = (postId) => document.querySelectorAll(`.post[data-id="${postId}"]`);

/** One post can be on several kept pages at once; `change(post)` gives the fields to alter on all of them. */
function update(postId, change) {
  for (const card of cardsOf(postId)) card.dispatchEvent(new CustomEvent("update", { detail: change }));
}

const countReply = (reply, by) =>
  reply.replyTo && update(reply.replyTo, (post) => ({ replyCount: Math.max(0, post.replyCount + by) }));

document.addEventListener("posted", ({ detail }) => countReply(detail, 1));
document.addEventListener("edited", ({ detail: { postId, text, entities, editedAt } }) =>
  update(postId, () => ({ text, entities, editedAt })));
setInterval(() => {
  for (const time of document.querySelectorAll("time.age")) time.textContent = age(time.dateTime);
}, 30_000);

// Likes and reposts show at once and are sent in order, so the last press wins on the server too.
let sending = Promise.resolve();

function react(post, kind, mine, total) {
  const on = !post[mine];
  const set = (value) => update(post.postId, (now) =>
    now[mine] === value ? {} : { [mine]: value, [total]: Math.max(0, now[total] + (value ? 1 : -1)) });
  set(on);
  sending = sending.then(reporting(() => toggle(`/posts/${post.postId}/${kind}`, on).catch((problem) => {
    set(!on);
    throw problem;
  })));
}

async function remove(post) {
  if (!(await confirmed("Delete this post?", "It will be gone for everyone. This cannot be undone.", "Delete"))) return;
  await call("DELETE", `/posts/${post.postId}`);
  for (const card of cardsOf(post.postId)) card.remove();
  countReply(post, -1);
  toast("Post deleted");
  if (location.hash === postLink(post.postId)) location.replace(post.replyTo ? postLink(post.replyTo) : "#/");
}

async function copyLink(post) {
  await navigator.clipboard.writeText(new URL(postLink(post.postId), location).href);
  toast("Link copied");
}

const menuEntries = (post) => [
  navigator.clipboard && ["link", "Copy link", () => copyLink(post)],
  ...(isMe(post.author)
    ? [["edit", "Edit", () => openComposer({ editing: post })], ["trash", "Delete", () => remove(post)]]
    : avoidEntries(post.author)),
];

function parentLine(postId) {
  const line = h("a.parent", { href: postLink(postId) }, "Replying to …");
  get(`/posts/${postId}`).then(
    ({ author, text }) => show(line, h("b", `@${author.handle}`), " ", h("bdi", text)),
    () => show(line, "Replying to a post that is not available"),
  );
  return line;
}

const repostLine = (user) =>
  h("a.reposted", { href: profileLink(user) }, icon("repost"), h("span", h("bdi", isMe(user) ? "You" : nameOf(user)), " reposted"));

/** `threaded` leaves out the line that quotes the parent; `featured` is the post that a conversation page is about. */
export function postCard(post, { threaded = false, featured = false } = {}) {
  const action = (name, onclick) => h(`button.${name}`, { onclick }, icon(name), h("span"));
  const reply = action("reply", () => openComposer({ replyTo: post }));
  const repost = action("repost", () => react(post, "repost", "repostedByMe", "repostCount"));
  const like = action("like", () => react(post, "like", "likedByMe", "likeCount"));
  const words = h("div");
  const edited = h("span.edited");
  const stamp = { datetime: post.createdAt, title: fullDate(post.createdAt) };
  const time = featured ? h("time", stamp, stamp.title) : h("time.age", stamp, age(post.createdAt));
  const when = h("span.when", h("a.permalink", { href: postLink(post.postId) }, time), edited);

  function paint(change) {
    post = { ...post, ...change };
    if ("text" in change) show(words, postText(post));
    show(edited, post.editedAt && " · edited");
    for (const [button, label, total, pressed] of [
      [reply, "Reply", post.replyCount, null],
      [repost, "Repost", post.repostCount, post.repostedByMe],
      [like, "Like", post.likeCount, post.likedByMe],
    ]) {
      Object.assign(button, { ariaLabel: `${label}, ${count(total)}`, ariaPressed: pressed, title: label });
      show(button.lastChild, total > 0 && count(total));
    }
  }

  function onclick({ target }) {
    if (featured || target.closest("a, button, video, .menu") || !getSelection().isCollapsed) return;
    location.hash = postLink(post.postId);
  }

  paint(post);
  return h(featured ? "article.post.featured" : "article.post",
    { "data-id": post.postId, "aria-label": nameOf(post.author), tabindex: -1, onclick, onupdate: ({ detail }) => paint(detail(post)) },
    post.repostedBy && repostLine(post.repostedBy),
    avatarLink(post.author),
    h("header", byline(post.author), !featured && when, menuButton("More", () => menuEntries(post))),
    h("div.body", post.replyTo && !threaded && parentLine(post.replyTo), words, gallery(post.media), featured && when,
      h("footer", reply, repost, like)));
}
