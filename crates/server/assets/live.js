// Keeps pages up to date. It polls, because any proxy lets that through, while some break a held connection.

const PAGE_POLL_MS = 2000;
const LOG_POLL_MS = 500;
const MAX_LINES_SHOWN = 5000;
/** A reader who is this close to the end of a log is taken to be following it. */
const FOLLOW_MARGIN_PX = 80;
const FOCUSABLE = "a, button, summary";

/**
 * Fetches an address after a delay. It tries again while the tab is hidden or the server is down.
 * @param {string} address
 * @param {number} delay
 * @returns {Promise<Response | undefined>} Nothing if the server refuses, as it does when the sign-in has expired.
 */
async function poll(address, delay) {
  await new Promise((resolve) => setTimeout(resolve, delay));
  const response = document.hidden ? undefined : await fetch(address).catch(() => undefined);
  if (!response || response.status >= 500) {
    return poll(address, PAGE_POLL_MS);
  }
  return response.ok && !response.redirected ? response : undefined;
}

/**
 * Whether replacing a section would lose what the user is typing or selecting.
 * @param {HTMLElement} section
 */
function isInUse(section) {
  const activeField = section.querySelector("[data-edited], input:focus, select:focus, textarea:focus");
  const hasSelection = !getSelection()?.isCollapsed;
  return activeField !== null || hasSelection;
}

/**
 * Replaces a section, and keeps which parts are expanded, how far each is scrolled, and the keyboard's focus.
 * @param {HTMLElement} current
 * @param {HTMLElement} replacement
 */
function replaceSection(current, replacement) {
  for (const details of current.querySelectorAll("details[id]")) {
    const counterpart = replacement.ownerDocument.getElementById(details.id);
    counterpart?.toggleAttribute("open", details.hasAttribute("open"));
  }
  const controls = [...current.querySelectorAll(FOCUSABLE)];
  const focusedIndex = controls.findIndex((control) => control === document.activeElement);
  const scrollers = [...current.querySelectorAll(".scrolls")];
  const scrollPositions = scrollers.map((part) => ({ left: part.scrollLeft, top: part.scrollTop }));

  current.replaceWith(replacement);

  for (const [index, part] of replacement.querySelectorAll(".scrolls").entries()) {
    part.scrollTo(scrollPositions[index]);
  }
  const focused = replacement.querySelectorAll(FOCUSABLE)[focusedIndex];
  if (focused instanceof HTMLElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * Refreshes a section of the page for as long as the server marks it as live.
 * @param {HTMLElement} section
 */
async function refresh(section) {
  const response = await poll(section.dataset.source ?? location.href, PAGE_POLL_MS);
  if (!response) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const replacement = page.querySelector("#live, [data-ended]");
  if (!(replacement instanceof HTMLElement)) return;

  if (isInUse(section) || replacement.isEqualNode(section)) {
    void refresh(section);
    return;
  }
  replaceSection(section, replacement);
  document.title = page.title;
  if (replacement.id === "live") {
    void refresh(replacement);
  }
}

function scrollToEnd() {
  scrollTo(0, document.documentElement.scrollHeight);
}

/**
 * Appends new lines to a log until its step ends.
 * @param {HTMLElement} log
 * @param {string} address Where the next lines are.
 * @param {number} delay
 */
async function follow(log, address, delay) {
  const response = await poll(address, delay);
  if (!response) return;
  /** @type {{html: string, next: string | null, behind: boolean}} */
  const more = await response.json();

  const wasAtEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - FOLLOW_MARGIN_PX;
  log.insertAdjacentHTML("beforeend", more.html);
  for (let surplus = log.childElementCount - MAX_LINES_SHOWN; surplus > 0; surplus--) {
    log.firstElementChild?.remove();
  }
  if (wasAtEnd && more.html) {
    scrollToEnd();
  }
  if (more.next) {
    void follow(log, more.next, more.behind ? 0 : LOG_POLL_MS);
  }
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLElement) {
    target.dataset.edited = "";
  }
});

const liveSection = document.getElementById("live");
if (liveSection) {
  void refresh(liveSection);
}

const shownLog = document.querySelector(".log");
if (shownLog instanceof HTMLElement) {
  const pointsAtLine = location.search !== "" || location.hash !== "";
  if (!pointsAtLine) {
    scrollToEnd();
  }
  if (shownLog.dataset.more) {
    void follow(shownLog, shownLog.dataset.more, LOG_POLL_MS);
  }
}
