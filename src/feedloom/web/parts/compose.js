import { call, upload } from "../lib/api.js";
import { announce, h, show, styled } from "../lib/dom.js";
import { postLength } from "../lib/format.js";
import { postLink } from "../lib/router.js";
import { session } from "../lib/session.js";
import { postText } from "./content.js";
import { iconButton, openDialog, toast } from "./overlays.js";
import { avatar, byline } from "./people.js";

export const PICTURE_TYPES = ["image/jpeg", "image/png", "image/webp", "image/gif"];
const TYPES = [...PICTURE_TYPES, "video/mp4"];
const MAX_FILES = 4;

/** A chosen file. It is uploaded when the post is sent, since its description goes with it, and only once. */
function attachment(file, onRemove) {
  const src = URL.createObjectURL(file);
  const alt = h("input", { dir: "auto", placeholder: "Describe it…", "aria-label": `Description of ${file.name}` });
  let uploaded = null;
  alt.addEventListener("input", () => (uploaded = null));
  alt.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  const self = {
    element: h("li", PICTURE_TYPES.includes(file.type) ? h("img", { src, alt: "" }) : h("video", { src }), alt,
      iconButton("close", `Remove ${file.name}`, () => self.remove())),
    mediaId: async () => (uploaded ??= await upload(file, alt.value.trim()).catch((problem) => {
      throw new Error(`${file.name}: ${problem.message}`);
    })),
    remove() {
      URL.revokeObjectURL(src);
      self.element.remove();
      onRemove(self);
    },
  };
  return self;
}

/** A form for a new post, for a reply to the post `replyTo`, or for a change to the post `editing`. */
export function composer({ replyTo, editing, onDone } = {}) {
  const prompt = editing ? "Edit your post" : replyTo ? "Write a reply" : "What's new?";
  const text = h("textarea", { dir: "auto", rows: 2, placeholder: prompt, "aria-label": prompt }, editing?.text);
  const files = new Set();
  const tray = h("ul.tray");
  const error = h("p.error", { role: "alert" });
  const counter = h("span.counter", { role: "meter", "aria-label": "Characters used" });
  const send = h("button.button.primary", editing ? "Save" : replyTo ? "Reply" : "Post");
  const picker = h("input", { type: "file", accept: TYPES.join(), multiple: true, hidden: true });
  const fields = h("fieldset", text, tray, error,
    h("div.tools", !editing && iconButton("picture", "Add pictures or video", () => picker.click()), picker, counter, send));
  // Sending the same draft again, after a reply that was lost on the way, must not post it twice.
  let idempotencyKey;

  function changed() {
    const limit = session.instance.maxPostLength;
    const length = postLength(text.value.trim());
    idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
    Object.assign(counter, { ariaValueNow: length, ariaValueMax: limit, hidden: !length });
    counter.dataset.level = length > limit ? "over" : length > limit - 20 ? "near" : "fine";
    show(styled(counter, "--used", length / limit), limit - length);
    send.disabled = length > limit || !(length || files.size || editing?.media?.length);
  }

  function attach(chosen) {
    show(error);
    for (const file of editing ? [] : chosen) {
      if (!TYPES.includes(file.type)) show(error, `${file.name} is not a JPEG, PNG, WebP, GIF or MP4 file.`);
      else if (files.size === MAX_FILES) show(error, `A post takes up to ${MAX_FILES} files.`);
      else {
        const added = attachment(file, (removed) => (files.delete(removed), changed()));
        files.add(added);
        tray.append(added.element);
      }
    }
    picker.value = "";
    changed();
  }

  async function save() {
    const body = { text: text.value.trim() };
    if (editing) return announce("edited", await call("PATCH", `/posts/${editing.postId}`, { body }));
    if (files.size) body.mediaIds = await Promise.all([...files].map((file) => file.mediaId()));
    if (replyTo) body.replyTo = replyTo.postId;
    const post = await call("POST", "/posts", { body, headers: { "Idempotency-Key": idempotencyKey } });
    announce("posted", post);
    toast("Posted", h("a", { href: postLink(post.postId) }, "View"));
  }

  async function onsubmit(event) {
    event.preventDefault();
    fields.disabled = true;
    show(error);
    try {
      await save();
      text.value = "";
      for (const file of files) file.remove();
      changed();
      onDone?.();
    } catch (problem) {
      show(error, problem.message);
    }
    fields.disabled = false;
    text.focus();
  }

  function receive(event) {
    const { files: dropped } = event.clipboardData ?? event.dataTransfer;
    if (!dropped.length) return;
    event.preventDefault();
    attach(dropped);
  }

  picker.addEventListener("change", () => attach(picker.files));
  changed();
  return h("form.composer", {
    onsubmit,
    oninput: changed,
    onpaste: receive,
    ondrop: receive,
    ondragover: (event) => event.preventDefault(),
    onkeydown: ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && send.click(),
  }, avatar(session.me), fields);
}

// The dialog closes at a touch of Escape, so what was last being written in it is kept for the next time.
let draft;

export function openComposer({ replyTo, editing } = {}) {
  const about = [replyTo?.postId, editing?.postId].join();
  if (editing || draft?.about !== about) {
    const form = composer({ replyTo, editing, onDone: () => form.closest("dialog")?.close() });
    draft = { about, form };
  }
  const quoted = replyTo && h("blockquote", { inert: true }, byline(replyTo.author), postText(replyTo));
  const title = editing ? "Edit post" : replyTo ? "Reply" : "New post";
  const dialog = openDialog(title, quoted, draft.form);
  const text = dialog.querySelector("textarea");
  text.focus();
  text.selectionStart = text.value.length;
}
