// Keeps pages up to date. It asks now and then rather than holding a connection, which any proxy lets through.

const PAGE_PAUSE_MS = 2000;
const LOG_PAUSE_MS = 500;
const MAX_LINES_SHOWN = 5000;

/**
 * Asks after a pause, and again until the server answers. There is no answer once it refuses.
 * @param {string} address
 * @param {number} pause
 * @returns {Promise<Response | undefined>}
 */
async function askLater(address, pause) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  const response = document.hidden ? undefined : await fetch(address).catch(() => undefined);
  if (!response || response.status >= 500) return askLater(address, PAGE_PAUSE_MS);
  return response.ok && !response.redirected ? response : undefined;
}

/** @param {HTMLElement} live A part of the page, to replace for as long as the server marks it as live. */
async function refresh(live) {
  const response = await askLater(live.dataset.source ?? location.href, PAGE_PAUSE_MS);
  if (!response) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("#live, [data-ended]");
  if (!(fresh instanceof HTMLElement)) return;
  const inUse = live.querySelector("[data-edited], input:focus, select:focus, textarea:focus") || !getSelection()?.isCollapsed;
  if (inUse || fresh.isEqualNode(live)) return void refresh(live);

  for (const part of live.querySelectorAll("details[id]")) {
    page.getElementById(part.id)?.toggleAttribute("open", part.hasAttribute("open"));
  }
  const controls = "a, button, summary";
  const focused = [...live.querySelectorAll(controls)].findIndex((control) => control === document.activeElement);
  const scrolled = [...live.querySelectorAll(".scrolls")].map((part) => [part.scrollLeft, part.scrollTop]);
  live.replaceWith(fresh);
  document.title = page.title;
  fresh.querySelectorAll(".scrolls").forEach((part, index) => part.scrollTo(scrolled[index]?.[0] ?? 0, scrolled[index]?.[1] ?? 0));
  const control = fresh.querySelectorAll(controls)[focused];
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
  if (fresh.id === "live") void refresh(fresh);
}

/**
 * @param {HTMLElement} log
 * @param {string} address Where its next lines are.
 * @param {number} pause
 */
async function follow(log, address, pause) {
  /** @type {{html: string, next: string | null, behind: boolean} | undefined} */
  const more = await (await askLater(address, pause))?.json();
  if (!more) return;
  const atEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - 80;
  log.insertAdjacentHTML("beforeend", more.html);
  for (let surplus = log.childElementCount - MAX_LINES_SHOWN; surplus > 0; surplus--) log.firstElementChild?.remove();
  if (atEnd && more.html) scrollTo(0, document.documentElement.scrollHeight);
  if (more.next) void follow(log, more.next, more.behind ? 0 : LOG_PAUSE_MS);
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLElement) target.dataset.edited = "";
});

const livePart = document.getElementById("live");
if (livePart) void refresh(livePart);
const shownLog = document.querySelector(".log");
if (shownLog instanceof HTMLElement) {
  if (!location.search && !location.hash) scrollTo(0, document.documentElement.scrollHeight);
  if (shownLog.dataset.more) void follow(shownLog, shownLog.dataset.more, LOG_PAUSE_MS);
}
