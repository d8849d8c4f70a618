import { call, upload } from "../lib/api.js";
import { announce, h, show } from "../lib/dom.js";
import { placeKey, placeName } from "../lib/format.js";
import { SHORTCUTS } from "../lib/keys.js";
import { adminKey, applyTheme, session, switchAccount, theme } from "../lib/session.js";
import { PICTURE_TYPES } from "../parts/compose.js";
import { field, form, pageHeader } from "../parts/frame.js";
import { confirmed, reporting, toast } from "../parts/overlays.js";
import { avatar } from "../parts/people.js";

const section = (title, ...content) => h("section.setting", h("h2", title), content);

async function change(body) {
  session.me = await call("PATCH", "/users/me", { body });
  announce("profile");
}

function pictureChooser() {
  const preview = h("span", avatar(session.me));
  const picker = h("input", {
    type: "file",
    accept: PICTURE_TYPES.join(),
    hidden: true,
    onchange: reporting(async () => {
      await change({ avatarMediaId: await upload(picker.files[0]) });
      show(preview, avatar(session.me));
      toast("Picture changed");
    }),
  });
  return h("div.picture-chooser", preview, picker, h("button.button", { onclick: () => picker.click() }, "Change picture"));
}

function profileForm({ name, bio, location, private: isPrivate }) {
  async function save(values) {
    await change({ ...values, location: placeKey(values.location), private: "private" in values });
    toast("Profile saved");
  }
  return form("Save profile", save,
    field("Name", { name: "name", value: name ?? "", autocomplete: "name" }),
    field("Bio", { tag: "textarea", name: "bio", value: bio ?? "", rows: 3 }),
    field("Place", { name: "location", value: placeName(location ?? "") }, "A city and its country. Your posts count towards its trends."),
    h("label.check", h("input", { type: "checkbox", name: "private", checked: isPrivate }),
      h("span", "Private account", h("small", "Only followers you approve see your posts."))));
}

function passwordForm() {
  async function save(values, element) {
    await change(values);
    element.reset();
    toast("Password changed");
  }
  return form("Change password", save,
    h("input", { hidden: true, autocomplete: "username", value: session.me.handle }),
    field("Current password", { name: "currentPassword", type: "password", autocomplete: "current-password" }),
    field("New password", { name: "password", type: "password", autocomplete: "new-password", required: true }));
}

function themeChooser() {
  function onchange({ target }) {
    theme.set(target.value || null);
    applyTheme();
  }
  return h("div.choices", { role: "radiogroup", "aria-label": "Theme", onchange },
    [["", "System"], ["light", "Light"], ["dark", "Dark"]].map(([value, label]) =>
      h("label.check", h("input", { type: "radio", name: "theme", value, checked: value === (theme.get() ?? "") }), label)));
}

function leave() {
  adminKey.set(null);
  history.replaceState(null, "", "#/");
  switchAccount(null);
}

// The token is forgotten here even if the server cannot be told: the next person at this computer must not have it.
const signOut = () => call("DELETE", "/sessions").then(leave, leave);

async function erase() {
  if (!(await confirmed("Delete your account?", "Your profile and all you have posted will be erased for good.", "Delete"))) return;
  await call("DELETE", "/users/me");
  leave();
}

export const settingsPage = () => [
  pageHeader("Settings"),
  section("Profile", pictureChooser(), profileForm(session.me)),
  section("Appearance", themeChooser()),
  section("Password", passwordForm()),
  section("Keyboard", h("dl.shortcuts", Object.entries(SHORTCUTS).map(([key, [does]]) => h("div", h("dt", h("kbd", key)), h("dd", does))))),
  section("Account", h("div.buttons",
    h("button.button", { onclick: signOut }, "Sign out"),
    h("a.button", { href: "#/admin" }, "Operator's page"),
    h("button.button.danger", { onclick: reporting(erase) }, "Delete account"))),
];
