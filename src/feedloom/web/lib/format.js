const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const graphemes = new Intl.Segmenter();
const LINK_LENGTH = 23;

export const count = (number) => compact.format(number);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const characters = (text) => Array.from(graphemes.segment(text), ({ segment }) => segment);

/** Characters as a person counts them, and a fixed length for a link. The server knows more kinds of link, and decides. */
export function postLength(text) {
  const link = /\b(https?:\/\/|www\.|([a-z\d-]{1,63}\.){1,8}(com|org|net|[a-z]{2})\/)[^\s<>]*[^\s<>.,;:!?'")\]]/giu;
  return characters(text.replace(link, "x".repeat(LINK_LENGTH))).length;
}

export const fullDate = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const month = (time) => new Date(time).toLocaleDateString(undefined, { month: "long", year: "numeric" });

export function age(time) {
  const date = new Date(time);
  const minutes = Math.floor((Date.now() - date) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  if (minutes < 7 * 24 * 60) return `${Math.floor(minutes / (24 * 60))}d`;
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString(undefined, { day: "numeric", month: "short", year });
}

/** `brazil/sao_paulo` → `Sao Paulo, Brazil`. */
export function placeName(location) {
  const words = location.split("/").reverse().join(", ").replaceAll("_", " ");
  return words.replace(/(?<=^| )\p{L}/gu, (letter) => letter.toUpperCase());
}

/** `São Paulo, Brazil` → `brazil/sao_paulo`. */
export function placeKey(name) {
  const plain = name.normalize("NFD").replace(/(?<=[a-z])\p{M}+/giu, "").normalize().toLowerCase();
  return plain.split(",").map((part) => part.trim().replace(/\s+/g, "_")).filter(Boolean).reverse().join("/");
}

/** A steady colour for an account that has no picture. */
export const hue = (handle) => [...handle].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 7);
