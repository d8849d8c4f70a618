import { call } from "../lib/api.js";
import { h, show, sleep } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { adminKey } from "../lib/session.js";
import { chart } from "../parts/chart.js";
import { field, form, pageHeader } from "../parts/frame.js";

const POLL_MS = 1000;
const RATES = { reads: "Feed reads", posts: "Posts", deliveries: "Deliveries", rebuilds: "Timeline rebuilds" };

const readStatus = async (key) => ({ ...(await call("GET", "/admin/status", { bearer: key })), at: performance.now() });

function hitRate(now, before = { hits: 0, misses: 0 }) {
  const [hits, misses] = [now.hits - before.hits, now.misses - before.misses];
  return hits >= 0 && misses >= 0 && hits + misses > 0 ? hits / (hits + misses) : null;
}

function dashboard(key, signal, lock) {
  const rates = Object.entries(RATES).map(([name, title]) => [name, chart(title, (rate) => `${count(rate)}/s`)]);
  const lag = chart("Lag", (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${count(seconds)} s`));
  const backlog = chart("Backlog", count);
  const caches = new Map();
  const cacheGrid = h("div.charts");
  const health = h("p.health", "Connecting…");

  function plot(now, before) {
    // Totals start again from zero when the server does.
    for (const [name, { push }] of rates) push(now[name] < before[name] ? null : ((now[name] - before[name]) * 1000) / (now.at - before.at));
    lag.push(now.lagSeconds);
    backlog.push(now.backlog);
    for (const [name, totals] of Object.entries(now.caches)) {
      if (!caches.has(name)) {
        caches.set(name, chart(name.replaceAll("_", " "), (rate) => `${Math.round(rate * 100)}%`, 1));
        cacheGrid.append(caches.get(name).element);
      }
      caches.get(name).push(hitRate(totals, before.caches[name]));
    }
  }

  function report(good, message) {
    show(health, message).dataset.good = good;
  }

  (async () => {
    for (let before; !signal.aborted && adminKey.get() === key; await sleep(POLL_MS)) {
      if (before && !health.checkVisibility()) continue;
      try {
        const now = await readStatus(key);
        if (before) plot(now, before);
        before = now;
        report(!now.deadLetters, now.deadLetters ? `Events that could not be applied: ${now.deadLetters}` : "Live, over the last minute");
      } catch (problem) {
        if ([401, 403].includes(problem.status)) return lock();
        report(false, problem.message);
      }
    }
  })();

  return [
    h("header", health, h("button.button", { onclick: lock }, "Lock")),
    h("h2", "Activity"),
    h("div.charts", [...rates.map(([, each]) => each), lag, backlog].map(({ element }) => element)),
    h("h2", "Cache hit rates"),
    cacheGrid,
  ];
}

export function adminPage({ signal }) {
  const content = h("div.admin");

  async function unlock(values) {
    const key = values.key.trim();
    await readStatus(key).catch((problem) => {
      throw [401, 403].includes(problem.status) ? { message: "That is not the admin key.", field: "key" } : problem;
    });
    adminKey.set(key);
    show(content, dashboard(key, signal, lock));
  }

  function lock() {
    adminKey.set(null);
    show(content, form("Unlock", unlock, field("Admin key", { name: "key", type: "password", required: true, autocomplete: "off" },
      "FEEDLOOM_ADMIN_KEY, or the key file in the data folder. It is kept until this tab closes.")));
  }

  if (adminKey.get()) show(content, dashboard(adminKey.get(), signal, lock));
  else lock();
  return [pageHeader("Operator", { back: true }), content];
}
