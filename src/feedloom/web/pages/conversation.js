import { get } from "../lib/api.js";
import { h, hear } from "../lib/dom.js";
import { postLink } from "../lib/router.js";
import { composer } from "../parts/compose.js";
import { loaded, pageHeader } from "../parts/frame.js";
import { pagedList } from "../parts/list.js";
import { postCard } from "../parts/post.js";

const BRANCH_DEPTH = 3;

const threadedCard = (post) => postCard(post, { threaded: true });

/** A reply, then its first answer, and that one's, so that an exchange reads without opening each post. */
function branch(reply) {
  const element = h("div.branch", threadedCard(reply));
  async function extend(post, depth) {
    if (!post.replyCount || depth === BRANCH_DEPTH) return;
    const { items: [answer] } = await get(`/posts/${post.postId}/replies`, { limit: 1 }).catch(() => ({ items: [] }));
    if (!answer) return;
    element.append(threadedCard(answer));
    extend(answer, depth + 1);
  }
  extend(reply, 0);
  return element;
}

function earlierPosts(post, { items, nextCursor }) {
  const note = nextCursor
    ? h("a.aside", { href: postLink(items[0].postId) }, "Earlier in this conversation")
    : (items[0] ?? post).replyTo && h("p.aside", "This answers a post that is not available.");
  return h("div.thread", note, items.map(threadedCard));
}

export function conversationPage({ postId, signal }) {
  const path = `/posts/${postId}`;
  return [pageHeader("Conversation", { back: true }), loaded(async () => {
    const [post, ancestors] = await Promise.all([get(path), get(`${path}/ancestors`)]);
    const replies = pagedList({ path: `${path}/replies`, render: branch, empty: h("p.aside", "No replies yet."), signal });
    hear("posted", signal, (reply) => {
      if (reply.replyTo === postId) replies.add(reply, "prepend");
      else replies.element.querySelector(`[data-id="${reply.replyTo}"]`)?.after(threadedCard(reply));
    });
    return [
      earlierPosts(post, ancestors),
      postCard(post, { threaded: true, featured: true }),
      composer({ replyTo: post }),
      replies.element,
    ];
  })];
}
