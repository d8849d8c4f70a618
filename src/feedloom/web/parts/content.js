// What a post says and shows: its text and its pictures.
import { h, show, styled } from "../lib/dom.js";
import { profileLink, searchLink } from "../lib/router.js";
import { iconButton, openDialog } from "./overlays.js";

function outsideLink(url, written) {
  // Whatever the text holds, the result is a web address and never a script.
  const href = /^https?:\/\//i.test(url) ? url : `https://${url}`;
  const short = written.replace(/^https?:\/\/(www\.)?/i, "").replace(/(?<=\/.{20}).{2,}/u, "…");
  return h("a", { href, title: href, dir: "ltr", target: "_blank", rel: "noopener noreferrer nofollow ugc" }, short);
}

export function postText({ text, entities }) {
  const { hashtags = [], mentions = [], links = [] } = entities ?? {};
  // Offsets count code points, and a string's own indexes count UTF-16 units.
  const points = [...text];
  const parts = [];
  let at = 0;
  for (const { start, end, tag, handle, url } of [...hashtags, ...mentions, ...links].sort((a, b) => a.start - b.start)) {
    const written = points.slice(start, end).join("");
    const href = tag ? searchLink(`#${tag}`) : profileLink({ handle });
    parts.push(points.slice(at, start).join(""), url ? outsideLink(url, written) : h("a", { href, dir: "auto" }, written));
    at = end;
  }
  return h("p.text", { dir: "auto" }, parts, points.slice(at).join(""));
}

const describe = (picture) => picture.alt || "A picture with no description";

function openViewer(pictures, index) {
  const figure = h("figure");
  function turn(by) {
    index = (index + by + pictures.length) % pictures.length;
    const { url, alt } = pictures[index];
    show(figure, h("img", { src: url, alt: describe(pictures[index]) }), alt && h("figcaption", { dir: "auto" }, alt));
  }
  const arrows = pictures.length > 1 &&
    h("div.arrows", iconButton("back", "Previous", () => turn(-1)), iconButton("back", "Next", () => turn(1)));
  const dialog = openDialog("Picture", figure, arrows);
  dialog.classList.add("viewer");
  dialog.addEventListener("keydown", ({ key }) => key.startsWith("Arrow") && turn(key === "ArrowLeft" ? -1 : 1));
  turn(0);
}

export function gallery(media = []) {
  if (!media.length) return null;
  const pictures = media.filter((item) => item.contentType.startsWith("image/"));
  const tiles = media.map((item) => {
    if (!pictures.includes(item)) {
      return h("video", { src: item.url, controls: true, preload: "metadata", "aria-label": item.alt || "Video" });
    }
    // A thumbnail is a still, so an animation is shown whole.
    const src = item.contentType === "image/gif" ? item.url : (item.thumbnailUrl ?? item.url);
    const onclick = () => openViewer(pictures, pictures.indexOf(item));
    return h("button", { onclick }, h("img", { src, alt: describe(item), loading: "lazy" }));
  });
  // The shape is fixed before anything loads, so the page does not jump.
  const ratio = (media.length === 1 && media[0].width / media[0].height) || 16 / 9;
  return styled(h("div.gallery", { "data-count": media.length }, tiles), "--ratio", Math.min(Math.max(ratio, 0.9), 2.4));
}
