import { h, styled } from "../lib/dom.js";
import { icon } from "./icons.js";

export function toast(...content) {
  const element = h("div.toast", content);
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), 5000);
}

/** Wraps an action so that its failure is shown to the user. */
export const reporting = (action) => async (...args) => {
  try {
    await action(...args);
  } catch (problem) {
    toast(icon("warning"), problem.message);
  }
};

export const iconButton = (name, label, onclick) =>
  h("button.round", { type: "button", "aria-label": label, title: label, onclick }, icon(name));

export function openDialog(title, ...content) {
  const heading = h("div.title", h("h2", title), iconButton("close", "Close", () => dialog.close()));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, heading, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to whether the user went ahead with something that is hard to undo. */
export function confirmed(title, consequence, verb) {
  const buttons = h("form.buttons", { method: "dialog" },
    h("button.button", { autofocus: true }, "Cancel"),
    h("button.button.danger", { value: "yes" }, verb));
  const dialog = openDialog(title, h("p.muted", consequence), buttons);
  dialog.classList.add("narrow");
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** A button that opens a menu. `entries()` gives `[icon, label, action]` for each line; false lines are left out. */
export function menuButton(label, entries) {
  const button = iconButton("more", label, () => {
    const items = entries().filter(Boolean).map(([name, text, action]) => {
      const onclick = reporting(() => (menu.hidePopover(), action()));
      return h("button", { role: "menuitem", onclick }, icon(name), h("span", text));
    });
    const menu = h("div.menu", {
      popover: "auto",
      role: "menu",
      "aria-label": label,
      ontoggle: ({ newState }) => newState === "closed" && menu.remove(),
      onkeydown(event) {
        const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
        if (!by) return;
        event.preventDefault();
        items.at((items.indexOf(event.target) + by) % items.length).focus();
      },
    }, items);
    items[0].autofocus = true;
    button.after(menu);
    menu.showPopover();
    const { right, bottom } = button.getBoundingClientRect();
    styled(menu, "left", `${Math.max(8, right - menu.offsetWidth)}px`);
    styled(menu, "top", `${scrollY + Math.min(bottom, innerHeight - menu.offsetHeight - 8)}px`);
  });
  button.setAttribute("aria-haspopup", "menu");
  return button;
}
