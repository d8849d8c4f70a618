import { get } from "../lib/api.js";
import { h, hear } from "../lib/dom.js";
import { postLink } from "../lib/router.js";
import { composer } from "../parts/compose.js";
import { loaded, pageHeader } from "../parts/frame.js";
import { pagedList } from "../parts/list.js";
import { postCard } from "../parts/post.js";

const threadedCard = (post) => postCard(post, { threaded: true });

function earlierPosts(post, ancestors) {
  const oldestFirst = ancestors.toSorted((a, b) => (BigInt(a.postId) < BigInt(b.postId) ? -1 : 1));
  const { replyTo } = oldestFirst[0] ?? post;
  return h("div.thread", replyTo && h("a.aside", { href: postLink(replyTo) }, "Earlier in this conversation"),
    oldestFirst.map(threadedCard));
}

export function conversationPage({ postId, signal }) {
  const path = `/posts/${postId}`;
  return [pageHeader("Conversation", { back: true }), loaded(async () => {
    const [post, ancestors] = await Promise.all([get(path), get(`${path}/ancestors`)]);
    const replies = pagedList({ path: `${path}/replies`, render: threadedCard, empty: h("p.aside", "No replies yet."), signal });
    hear("posted", signal, (reply) => reply.replyTo === postId && replies.add(reply, "prepend"));
    return [
      earlierPosts(post, ancestors.items),
      postCard(post, { threaded: true, featured: true }),
      composer({ replyTo: post }),
      replies.element,
    ];
  })];
}
