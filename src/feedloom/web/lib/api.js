import { switchAccount, token } from "./session.js";

const TIMEOUT_MS = 20_000;
const UPLOAD_TIMEOUT_MS = 300_000;

export class Problem extends Error {
  constructor({ detail, status, field }) {
    // The detail starts with the field's name in the API, which means nothing to a reader.
    super(detail.replace(`${field}: `, "").replace(/^./, (letter) => letter.toUpperCase()));
    Object.assign(this, { status, field });
  }
}

async function send(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Problem({ detail: "The server could not be reached. Check your connection." });
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Problem({ detail: `The server answered ${response.status}.`, ...problem, status: response.status });
}

/** Sends one request to the public API, as the signed-in user unless `bearer` says otherwise. */
export async function request(method, path, { query = {}, body, headers, bearer, signal } = {}) {
  const credential = bearer === undefined ? token.get() : bearer;
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  try {
    return await send(`api/v1${path}?${search}`.replace(/\?$/, ""), {
      method,
      headers: {
        ...(credential && { Authorization: `Bearer ${credential}` }),
        ...(body && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: body && JSON.stringify(body),
      signal: signal ?? AbortSignal.timeout(TIMEOUT_MS),
    });
  } catch (problem) {
    // A revoked token is 401, and a suspended account's is 403.
    const refused = problem.status === 401 || (problem.status === 403 && problem.field === "Authorization");
    if (refused && bearer === undefined && credential === token.get()) switchAccount(null);
    throw problem;
  }
}

export async function call(method, path, options) {
  const text = await (await request(method, path, options)).text();
  return text ? JSON.parse(text) : null;
}

export const get = (path, query) => call("GET", path, { query });

/** Turns a like, repost, follow, mute or block on or off. */
export const toggle = (path, on) => call(on ? "POST" : "DELETE", path);

/** Sends a file straight to storage, and returns its `mediaId`. */
export async function upload(file, alt) {
  const body = { contentType: file.type, size: file.size, ...(alt && { alt }) };
  const { mediaId, upload: { method, url, headers } } = await call("POST", "/media", { body });
  await send(url, { method, headers, body: file, signal: AbortSignal.timeout(UPLOAD_TIMEOUT_MS) });
  await call("POST", `/media/${mediaId}/complete`);
  return mediaId;
}
