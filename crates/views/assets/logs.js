// Folding, links and search in logs. A page can be read without any of it.

/** Opens all that hides the element that the address names. */
function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView({ block: "center" });
}

/** @param {HTMLButtonElement} button The title of a group. */
function toggleGroup(button) {
  const fold = button.ariaExpanded === "true";
  button.ariaExpanded = String(!fold);
  let line = button.parentElement?.nextElementSibling;
  for (; line && !line.matches(".group, .endgroup"); line = line.nextElementSibling) {
    line.classList.toggle("folded", fold);
  }
}

/** @param {string} query Only the lines with this text are shown, in any case. */
function filterLogs(query) {
  const wanted = query.toLowerCase();
  let total = 0;
  for (const log of document.querySelectorAll(".log")) {
    let found = 0;
    for (const line of log.querySelectorAll(":scope > div")) {
      const hit = wanted !== "" && (line.lastElementChild?.textContent ?? "").toLowerCase().includes(wanted);
      line.classList.toggle("hit", hit);
      found += Number(hit);
    }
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
  if (target instanceof HTMLInputElement) pendingSearch = window.setTimeout(() => filterLogs(target.value), 150);
});

addEventListener("hashchange", revealTarget);
revealTarget();
