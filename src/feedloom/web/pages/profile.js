import { get } from "../lib/api.js";
import { h, hear, show, styled } from "../lib/dom.js";
import { count, hue, month, placeName } from "../lib/format.js";
import { profileLink } from "../lib/router.js";
import { isMe } from "../lib/session.js";
import { loaded, notice, pageHeader, tabs } from "../parts/frame.js";
import { icon } from "../parts/icons.js";
import { pagedList } from "../parts/list.js";
import { menuButton } from "../parts/overlays.js";
import { avatar, avoidEntries, displayName, followButton, personRow } from "../parts/people.js";
import { postCard } from "../parts/post.js";
import { removeFollowerButton } from "./people.js";

const totals = (user) =>
  [[user.postCount, "post", "posts"], [user.followerCount, "follower", "followers"], [user.followingCount, "following", "following"]]
    .map(([total, one, many]) => h("span", h("b", count(total)), ` ${total === 1 ? one : many}`));

function summary(user, counts, onChange) {
  const controls = isMe(user)
    ? h("a.button", { href: "#/settings" }, "Edit profile")
    : [menuButton("More about this account", () => avoidEntries(user)), !user.blockedByMe && followButton(user, onChange)];
  return h("section.profile",
    styled(h("div.banner"), "--hue", hue(user.handle)),
    h("div.profile-top", avatar(user), h("div.buttons", controls)),
    h("h2", displayName(user)),
    h("p.muted", `@${user.handle}`, user.mutedByMe && h("span.badge", "Muted")),
    user.bio && h("p.text", { dir: "auto" }, user.bio),
    h("p.facts", user.location && h("span", icon("pin"), placeName(user.location)),
      h("span", icon("calendar"), `Joined ${month(user.createdAt)}`)),
    counts);
}

function listing(user, tab, signal) {
  if (user.blockedByMe) return notice("block", `You have blocked @${user.handle}`, "You can undo that in the menu above.");
  if (user.private && !user.followedByMe && !isMe(user)) {
    return notice("lock", "This account is private", "Only followers it approves can see its posts.");
  }
  const [render, symbol, nothing] = {
    posts: [postCard, "edit", "No posts yet"],
    likes: [postCard, "like", "No likes yet"],
    following: [personRow, "person", "Not following anyone yet"],
    followers: [isMe(user) ? (other) => personRow(other, removeFollowerButton(other)) : personRow, "person", "No followers yet"],
  }[tab];
  const path = `/users/${isMe(user) ? "me" : user.userId}/${tab}`;
  const list = pagedList({ path, render, empty: notice(symbol, nothing), signal });
  if (isMe(user) && tab === "posts") hear("posted", signal, (post) => list.add(post, "prepend"));
  return list.element;
}

export function profilePage({ handle, tab = "posts", signal }) {
  return [pageHeader(`@${handle}`, { back: true }), loaded(async () => {
    const user = await get(`/users/@${handle}`);
    const counts = h("p.facts", totals(user));
    const content = h("div", listing(user, tab, signal));
    const names = ["Posts", "Followers", "Following", ...(isMe(user) ? ["Likes"] : [])];
    function onChange(changed) {
      show(counts, totals(changed));
      if (changed.private) show(content, listing(changed, tab, signal));
    }
    return [
      summary(user, counts, onChange),
      tabs("Profile", names.map((name) => [name, `${profileLink(user)}/${name.toLowerCase()}`, name.toLowerCase() === tab])),
      content,
    ];
  })];
}
