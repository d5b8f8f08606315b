// The page's behaviour. The bridge renders every screen; this fetches it with the device's token,
// and merges it into the page, so that focus, typing and open sections stay as they are.

const POLL_MS = 3000; // while no stream delivers
const SILENCE_MS = 40_000; // the bridge writes to a stream every 15 s
const LOAD_MS = 30_000;
const SEND_MS = 150_000;
const SETTLE_MS = 800; // a card that has just come or moved takes no tap: it was meant for another
const TYPING_MS = 200; // a search waits for a pause
const TOAST_MS = 4000;

const byId = (id) => document.getElementById(id);
const here = () => location.pathname + location.search;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const app = byId("app");

let linkCode = "";
let shown = { address: null, version: null };
let loading = null; // the AbortController of the load under way
let loadAgain = false;
let stream = null;
let settledAt = 0;
let toastTimer;
let searchTimer;

// Talking to the bridge

function request(path, { headers, ...options }) {
  const language = localStorage.getItem("language");
  const token = localStorage.getItem("token");
  return fetch(`/ui${path}`, {
    ...options,
    credentials: "same-origin", // for a proxy's own login; the bridge reads no cookie
    redirect: "error",
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(language && { "X-Language": language }),
      ...headers,
    },
  });
}

/** The reply to a POST, or null once the person has been told why there is none. */
async function post(path, body) {
  try {
    const response = await request(path, { method: "POST", body, signal: AbortSignal.timeout(SEND_MS) });
    if (response.status === 401) return signOut();
    const isOurs = response.headers.get("Content-Type")?.includes("json");
    if (!isOurs && response.status !== 403) throw new Error(response.statusText);
    const reply = isOurs ? await response.json() : { error: await response.text() };
    if (response.ok) return reply;
    toast(reply.error, "bad");
  } catch {
    toast(byId("no-reply").querySelector(`[lang=${document.documentElement.lang}]`).textContent, "bad");
  }
  return null;
}

// Screens

async function load() {
  loading?.abort();
  const controller = (loading = new AbortController());
  const timer = setTimeout(() => controller.abort(), LOAD_MS);
  const address = here();
  const isUpdate = address === shown.address;
  const query = new URLSearchParams(location.search);
  if (isUpdate && byId("screen").dataset.last) query.set("after", byId("screen").dataset.last);
  app.ariaBusy = !isUpdate;
  try {
    const response = await request(`${location.pathname}?${query}`, {
      signal: controller.signal,
      headers: isUpdate ? { "If-None-Match": shown.version } : {},
    });
    if (response.status === 401) return signOut();
    if (response.status !== 304) {
      // Without a version it is not the bridge's, but perhaps a proxy's page.
      const version = response.headers.get("ETag");
      if (!version) throw new Error(response.statusText);
      draw(await response.text(), address);
      shown = { address, version };
    }
    if (!byId("offline").hidden) holdCards(); // they move up as the notice goes
    byId("offline").hidden = true;
  } catch {
    if (loading === controller) byId("offline").hidden = false;
  } finally {
    clearTimeout(timer);
    if (loading === controller) {
      loading = null;
      app.ariaBusy = false;
      follow();
      if (loadAgain) refresh();
    }
  }
}

function refresh() {
  loadAgain = Boolean(loading);
  if (!loading && isSignedIn()) load();
}

function refreshIfLive() {
  const isStale = !byId("offline").hidden || here() !== shown.address;
  if (isStale || "live" in byId("screen").dataset) refresh();
}

function draw(html, address) {
  const screen = new DOMParser().parseFromString(html, "text/html").getElementById("screen");
  const { title, waiting, last } = screen.dataset;
  const isSameScreen = shown.address?.split("?")[0] === location.pathname && byId("screen").lang === screen.lang;
  screen.querySelectorAll("time").forEach((time) => writeTime(time, screen.lang));
  document.documentElement.lang = screen.lang;
  document.title = `${Number(waiting) ? `(${waiting}) ` : ""}${title} · imbridge`;
  showOnly("app");
  if (address === shown.address ? isSameScreen : isSameScreen && byId("search")?.contains(document.activeElement)) {
    merge(screen);
  } else {
    app.replaceChildren(screen);
    if (shown.address) byId("heading").focus({ preventScroll: true });
  }
  restoreDrafts();
  if (address !== shown.address) scrollTo(0, history.state?.scroll ?? (last ? document.body.scrollHeight : 0));
}

function merge(screen) {
  const atEnd = byId("reply") && innerHeight + scrollY >= document.body.scrollHeight - 60;
  const before = placesOfCards();
  const callbacks = {
    beforeNodeMorphed(old, fresh) {
      if (fresh.dataset && "partial" in fresh.dataset) {
        for (const entry of [...fresh.children]) {
          if (byId(entry.id)) Idiomorph.morph(byId(entry.id), entry, { callbacks });
          else old.append(entry);
        }
        return false;
      }
      return !fresh.matches?.("input, textarea, [data-keep]");
    },
    beforeAttributeUpdated: (name) => !["open", "selected", "aria-busy"].includes(name),
  };
  Idiomorph.morph(byId("screen"), screen, { callbacks });
  if (atEnd) scrollTo(0, document.body.scrollHeight);
  const after = placesOfCards();
  if ([...after].some(([id, top]) => Math.abs(top - (before.get(id) ?? -Infinity)) > 8)) holdCards();
}

function placesOfCards() {
  return new Map([...app.querySelectorAll(".card")].map((card) => [card.id, card.getBoundingClientRect().bottom]));
}

async function holdCards() {
  const until = (settledAt = performance.now() + SETTLE_MS);
  app.classList.add("settling");
  await sleep(SETTLE_MS);
  if (until === settledAt) app.classList.remove("settling");
}

function writeTime(time, language) {
  const format = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  if (time.dataset.style === "seconds") format.second = "2-digit";
  const locale = navigator.languages.find((name) => name.startsWith(language)) ?? language;
  time.textContent = new Date(time.dateTime).toLocaleString(locale, format);
}

function go(address, { replace = false } = {}) {
  clearTimeout(searchTimer);
  history.replaceState({ scroll: scrollY }, "");
  history[replace || address === here() ? "replaceState" : "pushState"](null, "", address);
  load();
}

function showOnly(id) {
  for (const each of ["app", "loading", "sign-in", "signed-out"]) byId(each).hidden = each !== id;
}

function toast(text, kind = "") {
  const message = Object.assign(document.createElement("p"), { textContent: text, className: kind });
  byId("toast").replaceChildren(message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => message.remove(), kind === "bad" ? 3 * TOAST_MS : TOAST_MS);
}

// Live updates: one stream for the tab in front, and polling while that delivers nothing.

function follow() {
  const wanted = isSignedIn() && !document.hidden;
  const task = byId("screen")?.dataset.task ?? "";
  if (wanted && stream?.task === task) return;
  stream?.controller.abort();
  stream = wanted ? { task, controller: new AbortController(), heardAt: -Infinity } : null;
  if (stream) listen(stream);
}

async function listen(own) {
  try {
    const response = await request(`/stream?task=${own.task}`, { signal: own.controller.signal });
    const reader = response.ok && response.body.getReader();
    while (reader && !(await reader.read()).done) {
      own.heardAt = performance.now();
      refreshIfLive();
    }
  } catch {
    // The next poll finds out whether the bridge is gone.
  }
  own.ended = true;
}

function poll() {
  if (!stream || !(stream.ended || performance.now() - stream.heardAt > SILENCE_MS)) return;
  if (stream.ended || stream.heardAt > 0) {
    stream.controller.abort();
    stream.task = null; // `follow` then opens another
  }
  follow();
  refreshIfLive();
}

// Forms

const draftKey = (field) => `draft ${field.id}`;

function restoreDrafts() {
  for (const field of app.querySelectorAll("[data-draft]")) {
    const draft = sessionStorage.getItem(draftKey(field));
    const isOffered = !field.options || [...field.options].some((option) => option.value === draft);
    if (draft !== null && isOffered && field.value !== draft) field.value = draft;
  }
}

async function submit(form, button) {
  if (form.ariaBusy === "true" || (form.closest(".card") && performance.now() < settledAt)) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const data = new FormData(form, button);
  // The same until the form changes, so that the bridge takes a repeat only once.
  data.set("key", (form.key ??= crypto.randomUUID()));
  form.ariaBusy = true;
  const hasFiles = data.getAll("file").some((file) => file.name);
  if (!hasFiles) data.delete("file");
  const reply = await post(form.getAttribute("action"), hasFiles ? data : new URLSearchParams(data));
  form.ariaBusy = false;
  if (!reply) return refresh();
  form.querySelectorAll("input, textarea").forEach((field) => sessionStorage.removeItem(draftKey(field)));
  form.reset();
  form.key = null;
  form.querySelector("output")?.replaceChildren();
  toast(reply.notice, form.id === "reply" ? "unseen" : "");
  if (form.id === "reply") scrollTo(0, document.body.scrollHeight);
  if (reply.goTo) go(reply.goTo);
  else refresh();
}

function search(form, options) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(form.getAttribute("action") + (query.size ? `?${query}` : ""), options);
}

// Signing in and out

const isSignedIn = () => !linkCode && Boolean(localStorage.getItem("token"));

async function useLink() {
  const reply = await post("/sign-in", new URLSearchParams({ code: linkCode }));
  if (!reply) return;
  localStorage.setItem("token", reply.token);
  linkCode = "";
  load();
}

function signOut() {
  localStorage.removeItem("token");
  sessionStorage.clear();
  app.replaceChildren();
  shown = { address: null, version: null };
  byId("offline").hidden = true;
  showOnly(linkCode ? "sign-in" : "signed-out");
  follow();
  return null;
}

function start() {
  clearTimeout(searchTimer);
  if (location.pathname === "/sign-in") {
    linkCode = location.hash.slice(1);
    history.replaceState(null, "", "/");
  }
  if (linkCode) showOnly("sign-in"); // it takes a tap, since chats open links to preview them
  else if (isSignedIn()) load();
  else showOnly("signed-out");
}

// Events

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  const language = event.target.closest("[data-language]")?.dataset.language;
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link.getAttribute("href"));
  } else if (language) {
    localStorage.setItem("language", language);
    load();
  } else if (event.target.closest("#use-link")) {
    useLink();
  } else if (event.target.closest("#toast")) {
    byId("toast").replaceChildren();
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") submit(event.target, event.submitter);
  else search(event.target);
});

document.addEventListener("input", ({ target }) => {
  const { form } = target;
  form.key = null;
  if ("draft" in target.dataset) sessionStorage.setItem(draftKey(target), target.value);
  if ("instant" in form.dataset) {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => search(form, { replace: true }), TYPING_MS);
  }
  if (target.files) form.querySelector("output").textContent = [...target.files].map(({ name }) => `📎 ${name}`).join(" ");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  }
});

document.addEventListener("visibilitychange", follow);
addEventListener("online", refresh);
addEventListener("offline", refresh);
addEventListener("popstate", start);
addEventListener("pagehide", () => history.replaceState({ scroll: scrollY }, ""));

history.scrollRestoration = "manual";
document.documentElement.lang = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");
setInterval(poll, POLL_MS);
start();
