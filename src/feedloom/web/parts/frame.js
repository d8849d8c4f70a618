// What pages are made of: a heading, tabs, forms, and the loading, empty and error states.
import { h, show } from "../lib/dom.js";
import { icon } from "./icons.js";
import { iconButton } from "./overlays.js";

export function pageHeader(title, { back = false, beside } = {}) {
  const goBack = () => (history.length > 1 ? history.back() : (location.hash = "#/"));
  return h("header.page-header", back && iconButton("back", "Back", goBack), h("h1", { tabindex: -1 }, title), beside);
}

/** `links` is a list of `[label, href, isCurrent]`. */
export const tabs = (label, links) =>
  h("nav.tabs", { "aria-label": label },
    links.map(([text, href, current]) => h("a", { href, "aria-current": current ? "page" : null }, text)));

export const notice = (name, title, ...explanation) =>
  h("div.notice", icon(name), h("h2", title), explanation.map((part) => h("p", part)));

export const skeleton = (rows = 3) =>
  h("div.skeleton", { role: "status", "aria-label": "Loading" },
    Array.from({ length: rows }, () => h("div", h("i"), h("i"), h("i"), h("i"))));

export function failure(problem, retry) {
  if (problem.status === 404) return notice("search", "Nothing here", "It may have been deleted, or be private.");
  const button = h("button.button", { onclick: retry }, "Try again");
  return h("div", { role: "alert" }, notice("warning", "That did not load", problem.message, button));
}

/** An element that shows placeholders, then what `load` resolves to, or its failure and a way to try again. */
export function loaded(load) {
  const element = h("div");
  async function attempt() {
    show(element, skeleton());
    show(element, await load().catch((problem) => failure(problem, attempt)));
  }
  attempt();
  return element;
}

export function field(label, attributes, hint) {
  const { tag = "input", value = "", ...rest } = attributes;
  const input = Object.assign(h(tag, { dir: "auto", ...rest }), { value });
  return h("label.field", h("span", label), input, hint && h("small", hint));
}

/** A form that hands its values to `submit`, once at a time, and shows a failure and the field at fault. */
export function form(verb, submit, ...fields) {
  const error = h("p.error", { role: "alert" });
  const button = h("button.button.primary", verb);
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = true;
    show(error);
    for (const input of element.elements) input.ariaInvalid = null;
    try {
      await submit(Object.fromEntries(new FormData(element)), element);
    } catch (problem) {
      show(error, problem.message);
      const input = element.elements[problem.field];
      input?.setAttribute("aria-invalid", true);
      input?.focus();
    }
    button.ariaDisabled = null;
  }
  const element = h("form.form", { onsubmit }, fields, error, button);
  return element;
}
