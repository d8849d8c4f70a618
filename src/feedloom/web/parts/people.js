import { get, toggle } from "../lib/api.js";
import { announce, h, styled } from "../lib/dom.js";
import { characters, hue } from "../lib/format.js";
import { profileLink } from "../lib/router.js";
import { isMe } from "../lib/session.js";
import { icon } from "./icons.js";
import { confirmed, reporting, toast } from "./overlays.js";

export const nameOf = (user) => user.name || user.handle;

export function avatar(user) {
  if (user.avatarUrl) return h("img.avatar", { src: user.avatarUrl, alt: "", loading: "lazy" });
  const initial = h("span.avatar", { "aria-hidden": true }, characters(nameOf(user))[0].toUpperCase());
  return styled(initial, "--hue", hue(user.handle));
}

/** The name beside it leads to the same page, so keyboards and screen readers skip this link. */
export const avatarLink = (user) =>
  h("a.portrait", { href: profileLink(user), tabindex: -1, "aria-hidden": true }, avatar(user));

export const displayName = (user) =>
  h("span.name", h("bdi", nameOf(user)),
    user.verified && icon("check", "Verified"), user.private && icon("lock", "Private account"));

export const byline = (user) =>
  h("a.byline", { href: profileLink(user) }, displayName(user), " ", h("span.handle", `@${user.handle}`));

/** Calls `onChange` with the account as it stands afterwards: only the server knows if a follow became a request. */
export function followButton(user, onChange) {
  const button = h("button.button", {
    onclick: reporting(async () => {
      await toggle(`/users/${user.userId}/follow`, !(user.followedByMe || user.requestedByMe));
      user = await get(`/users/${user.userId}`);
      paint();
      onChange?.(user);
    }),
  });
  function paint() {
    button.textContent = user.followedByMe ? "Following" : user.requestedByMe ? "Requested" : "Follow";
    button.classList.toggle("primary", button.textContent === "Follow");
  }
  paint();
  return button;
}

export const personRow = (user, controls = !isMe(user) && followButton(user)) =>
  h("div.person", avatarLink(user), byline(user), h("div.buttons", controls),
    user.bio && h("p.bio", { dir: "auto" }, user.bio));

const BLOCK = "You will not see each other's posts, and any follows between you will end.";

/** The mute and block lines of a menu. */
export function avoidEntries(user) {
  const entry = (relation, verb, done, on) => [relation, `${verb} @${user.handle}`, async () => {
    if (verb === "Block" && !(await confirmed(`Block @${user.handle}?`, BLOCK, verb))) return;
    await toggle(`/users/${user.userId}/${relation}`, on);
    toast(`${done} @${user.handle}`);
    announce("stale");
  }];
  return [
    user.mutedByMe ? entry("mute", "Unmute", "Unmuted", false) : entry("mute", "Mute", "Muted", true),
    user.blockedByMe ? entry("block", "Unblock", "Unblocked", false) : entry("block", "Block", "Blocked", true),
  ];
}
