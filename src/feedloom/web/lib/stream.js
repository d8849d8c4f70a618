import { request } from "./api.js";
import { sleep } from "./dom.js";

// The server sends a heartbeat well within this, so silence means a connection that died unnoticed.
const SILENCE_MS = 60_000;

// EventSource cannot send an Authorization header, so the stream is read with fetch.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let event = {};
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split(/\r?\n/);
    rest = lines.pop();
    for (const line of lines) {
      const [, name, value] = line.match(/^([^:]*):? ?(.*)$/s);
      if (line) event[name] = value;
      else {
        yield event;
        event = {};
      }
    }
  }
}

const visibilityChange = (signal) =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));

/**
 * Calls `onPost` for each feed entry after the cursor `since`, reconnecting with no gap, until `signal` aborts.
 * A hidden tab lets go of its connection: browsers allow only six to one host over HTTP/1.1.
 */
export async function watchFeed(since, signal, onPost) {
  for (let failures = 0; !signal.aborted; failures++) {
    if (document.hidden) await visibilityChange(signal);
    const connection = new AbortController();
    const open = AbortSignal.any([signal, connection.signal]);
    visibilityChange(open).then(() => connection.abort());
    const giveUpSoon = () => setTimeout(() => connection.abort(), SILENCE_MS);
    let watchdog = giveUpSoon();
    try {
      const response = await request("GET", "/feed/stream", { query: { since }, signal: open });
      failures = 0;
      for await (const { event, id, data } of events(response)) {
        clearTimeout(watchdog);
        watchdog = giveUpSoon();
        since = id ?? since;
        if (event === "post") onPost(JSON.parse(data));
      }
    } catch {
      // However the stream ended, the remedy is to connect again.
    }
    connection.abort();
    await sleep(Math.min(30_000, 1000 * 2 ** failures) * (0.5 + Math.random()));
  }
}
