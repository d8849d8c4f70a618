import { get } from "./lib/api.js";
import { h, show } from "./lib/dom.js";
import { onKey } from "./lib/keys.js";
import { startRouter } from "./lib/router.js";
import { applyTheme, session, token } from "./lib/session.js";
import { adminPage } from "./pages/admin.js";
import { conversationPage } from "./pages/conversation.js";
import { homePage } from "./pages/home.js";
import { peoplePage } from "./pages/people.js";
import { profilePage } from "./pages/profile.js";
import { searchPage } from "./pages/search.js";
import { settingsPage } from "./pages/settings.js";
import { signInPage, signUpPage } from "./pages/welcome.js";
import { failure, pageHeader } from "./parts/frame.js";
import { shell } from "./parts/shell.js";

const SIGNED_OUT = [
  [/^\/admin$/, adminPage],
  [/^\/join$/, signUpPage],
  [/^/, signInPage],
];

const SIGNED_IN = [
  [/^\/(?<order>top)?$/, homePage],
  [/^\/post\/(?<postId>\d+)$/, conversationPage],
  [/^\/@(?<handle>\w+)(\/(?<tab>posts|followers|following|likes))?$/, profilePage],
  [/^\/people\/(?<list>follow-requests|mutes|blocks)$/, peoplePage],
  [/^\/search$/, searchPage],
  [/^\/settings$/, settingsPage],
  [/^\/admin$/, adminPage],
  [/^/, () => [pageHeader("Not found", { back: true }), failure({ status: 404 })]],
];

/** A link of the form `/#token=…` signs in. The token leaves the address at once, and so the history too. */
function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!location.hash.startsWith("#token=") || !given) return false;
  token.set(given);
  history.replaceState(null, "", "#/");
  return true;
}

async function start() {
  const app = document.getElementById("app");
  const main = h("main");
  try {
    [session.instance, session.me] = await Promise.all([get("/instance"), token.get() && get("/users/me")]);
  } catch (problem) {
    return show(app, failure(problem, start));
  }
  if (!session.me) {
    show(app, h("div.alone", main));
    return startRouter(main, SIGNED_OUT, () => {});
  }
  const { element, mark } = shell(main);
  show(app, element);
  addEventListener("keydown", onKey);
  startRouter(main, SIGNED_IN, mark);
}

applyTheme();
takeTokenFromLink();
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());
// Another tab signed in or out; this one must not go on showing one account while acting as another.
addEventListener("storage", ({ key }) => key === "feedloom.token" && location.reload());
start();
