import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { session, switchAccount } from "../lib/session.js";
import { field, form } from "../parts/frame.js";

const handleField = (attributes, hint) =>
  field("Handle", { name: "handle", required: true, autocomplete: "username", autocapitalize: "none", spellcheck: "false", ...attributes }, hint);

const passwordField = (autocomplete) => field("Password", { name: "password", type: "password", required: true, autocomplete });

async function signIn({ handle, password }) {
  const body = { handle: handle.trim().replace(/^@/, ""), password };
  const { token } = await call("POST", "/sessions", { body, bearer: null });
  if (location.hash === "#/join") history.replaceState(null, "", "#/");
  switchAccount(token);
}

async function signUp({ name, handle, password }) {
  await call("POST", "/users", { body: { handle, password, ...(name && { name }) }, bearer: null });
  await signIn({ handle, password });
}

const card = (title, content, alternative) =>
  h("div.welcome",
    h("p.brand", h("img", { src: "web/logo.svg", alt: "" }), "Feedloom"),
    h("div.panel", h("h1", { tabindex: -1 }, title), content),
    h("p.muted", alternative),
    h("p.small-print", h("a", { href: "#/admin" }, "Operator"), h("a", { href: "docs" }, "API")));

export const signInPage = () =>
  card("Sign in", form("Sign in", signIn, handleField({ autofocus: true }), passwordField("current-password")),
    session.instance.signUp === "open"
      ? ["New here? ", h("a", { href: "#/join" }, "Create an account")]
      : "Accounts here are made by the operator.");

export const signUpPage = () =>
  session.instance.signUp !== "open" ? signInPage() : card("Create an account",
    form("Create account", signUp,
      field("Name", { name: "name", autocomplete: "name" }),
      handleField({ pattern: "\\w{1,64}" }, "Letters, digits and underscores."),
      passwordField("new-password")),
    ["Have an account? ", h("a", { href: "#/" }, "Sign in")]);
