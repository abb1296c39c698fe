// Folding, links and search in logs. A page can be read without any of it.

/** A search starts once typing has paused for this long. */
const SEARCH_DELAY_MS = 150;

/** Scrolls to the element that the URL's fragment names, after opening every section around it. */
function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView({ block: "center" });
}

/**
 * Folds or unfolds the lines of a `##[group]`.
 * @param {HTMLButtonElement} button The title of the group.
 */
function toggleGroup(button) {
  const fold = button.ariaExpanded === "true";
  button.ariaExpanded = String(!fold);
  let line = button.parentElement?.nextElementSibling;
  while (line && !line.matches(".group, .endgroup")) {
    line.classList.toggle("folded", fold);
    line = line.nextElementSibling;
  }
}

/**
 * Marks the lines of one log that contain the text, and unmarks the others.
 * @param {Element} log
 * @param {string} wanted The text in lower case. Empty text matches no line.
 * @returns {number} How many lines match.
 */
function markMatches(log, wanted) {
  let found = 0;
  for (const line of log.querySelectorAll(":scope > div")) {
    const text = line.lastElementChild?.textContent ?? "";
    const hit = wanted !== "" && text.toLowerCase().includes(wanted);
    line.classList.toggle("hit", hit);
    if (hit) found += 1;
  }
  return found;
}

/**
 * Shows only the log lines that contain the query, ignoring case.
 * @param {string} query An empty query shows every line again.
 */
function filterLogs(query) {
  const wanted = query.toLowerCase();
  let total = 0;
  for (const log of document.querySelectorAll(".log")) {
    const found = markMatches(log, wanted);
    log.classList.toggle("filtered", wanted !== "");
    const step = log.closest("details");
    if (step && wanted) step.open = found > 0;
    if (found) log.closest(".job")?.setAttribute("open", "");
    total += found;
  }
  const output = document.getElementById("found");
  if (output) output.textContent = wanted ? `${total} ${total === 1 ? "line" : "lines"}` : "";
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest(".group > button") : null;
  if (button instanceof HTMLButtonElement) toggleGroup(button);
});

// Pressing "/" moves the focus to the search box.
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key === "/" && !typing && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.focus();
  }
});

let pendingSearch = 0;
document.getElementById("search")?.addEventListener("input", ({ target }) => {
  clearTimeout(pendingSearch);
  if (target instanceof HTMLInputElement) {
    pendingSearch = window.setTimeout(() => filterLogs(target.value), SEARCH_DELAY_MS);
  }
});

addEventListener("hashchange", revealTarget);
revealTarget();
