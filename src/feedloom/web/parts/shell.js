// What surrounds every page once someone is signed in.
import { h, show } from "../lib/dom.js";
import { profileLink } from "../lib/router.js";
import { session } from "../lib/session.js";
import { openComposer } from "./compose.js";
import { searchBox, suggestionsPanel, trendsPanel } from "./discover.js";
import { icon } from "./icons.js";
import { avatarLink, byline } from "./people.js";

/** Returns the `element`, and `mark(hash)` to show in the navigation where the user is. */
export function shell(main) {
  const links = [
    ["home", "Home", "#/", /^#\/(top)?$/],
    ["search", "Explore", "#/search", /^#\/search/],
    ["requests", "People", "#/people/follow-requests", /^#\/people/],
    ["person", "Profile", profileLink(session.me), new RegExp(`^${profileLink(session.me)}(/|$)`, "i")],
    ["settings", "Settings", "#/settings", /^#\/settings/],
  ].map(([name, label, href, covers]) => [h("a", { href }, icon(name), h("span.label", label)), covers]);

  const account = h("div.account");
  const paintAccount = () => show(account, avatarLink(session.me), byline(session.me));
  document.addEventListener("profile", paintAccount);
  paintAccount();

  const element = h("div.shell",
    h("button.button.skip", { onclick: () => main.querySelector(".page:not([hidden]) h1").focus() }, "Skip to content"),
    h("header.sidebar",
      h("a.brand", { href: "#/" }, h("img", { src: "web/logo.svg", alt: "" }), h("span.label", "Feedloom")),
      h("nav", { "aria-label": "Main" }, links.map(([link]) => link)),
      h("button.button.primary.new-post", { onclick: () => openComposer() }, icon("edit"), h("span.label", "New post")),
      account),
    main,
    h("aside.rail", { "aria-label": "Discover" }, searchBox(), trendsPanel(5), suggestionsPanel(),
      h("p.small-print", h("a", { href: "docs" }, "API"), h("a", { href: "#/admin" }, "Operator"))));

  function mark(hash) {
    for (const [link, covers] of links) link.ariaCurrent = covers.test(hash) ? "page" : null;
  }
  return { element, mark };
}
