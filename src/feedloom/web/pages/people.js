// The lists that only their owner sees: follow requests, mutes and blocks.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { notice, pageHeader, tabs } from "../parts/frame.js";
import { pagedList } from "../parts/list.js";
import { confirmed, menuButton, reporting, toast } from "../parts/overlays.js";
import { followButton, personRow } from "../parts/people.js";

/** A button that settles the matter its row is about, and takes the row away. */
function settle(label, method, path, done) {
  const button = h(label === "Approve" ? "button.button.primary" : "button.button", {
    onclick: reporting(async () => {
      await call(method, path);
      button.closest(".person").remove();
      toast(done);
    }),
  }, label);
  return button;
}

export function removeFollowerButton(user) {
  const menu = menuButton(`More about @${user.handle}`, () => [["close", "Remove this follower", async () => {
    if (!(await confirmed(`Remove @${user.handle}?`, "They will stop following you, and will not be told.", "Remove"))) return;
    await call("DELETE", `/users/me/followers/${user.userId}`);
    menu.closest(".person").remove();
  }]]);
  return [followButton(user), menu];
}

const LISTS = {
  "follow-requests": {
    title: "Requests",
    empty: ["requests", "No follow requests", "While your account is private, people who ask to follow you wait here."],
    controls: ({ userId, handle }) => [
      settle("Refuse", "DELETE", `/users/me/follow-requests/${userId}`, `Refused @${handle}`),
      settle("Approve", "POST", `/users/me/follow-requests/${userId}`, `@${handle} now follows you`),
    ],
  },
  mutes: {
    title: "Muted",
    empty: ["mute", "Nobody is muted", "Muting takes someone out of your feed without telling them."],
    controls: ({ userId, handle }) => settle("Unmute", "DELETE", `/users/${userId}/mute`, `Unmuted @${handle}`),
  },
  blocks: {
    title: "Blocked",
    empty: ["block", "Nobody is blocked", "Blocking hides you and another account from each other."],
    controls: ({ userId, handle }) => settle("Unblock", "DELETE", `/users/${userId}/block`, `Unblocked @${handle}`),
  },
};

export function peoplePage({ list, signal }) {
  const { empty, controls } = LISTS[list];
  const render = (user) => personRow(user, controls(user));
  const beside = tabs("Lists", Object.entries(LISTS).map(([key, { title }]) => [title, `#/people/${key}`, key === list]));
  return [pageHeader("People", { beside }), pagedList({ path: `/users/me/${list}`, render, empty: notice(...empty), signal }).element];
}
