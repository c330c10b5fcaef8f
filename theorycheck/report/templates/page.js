"use strict";
// Every number is already in the page. This script only chooses what is shown.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const search = document.querySelector(".tools input");
const filters = all(".tools button");

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const kinds = filters.filter((button) => button.ariaPressed === "true").map((button) => button.value);
  const claims = all(".claim");
  for (const claim of claims) {
    const wanted = !kinds.length || claim.dataset.kinds.split(" ").some((kind) => kinds.includes(kind));
    claim.hidden = !wanted || !words.every((word) => claim.dataset.words.includes(word));
  }
  for (const topic of all(".topic")) topic.hidden = all(".claim", topic).every((claim) => claim.hidden);
  const shown = claims.filter((claim) => !claim.hidden).length;
  document.querySelector(".tools output").value = `${shown} of ${claims.length}`;
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.hidden) {
    search.value = "";
    for (const button of filters) button.ariaPressed = "false";
    filter();
  }
  target.open = true;
  target.scrollIntoView();
}

if (search) {
  search.parentElement.hidden = false;
  search.addEventListener("input", filter);
  for (const button of filters) {
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.ariaPressed !== "true");
      filter();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("[type=search], [type=text]")) {
      event.preventDefault();
      search.focus();
    }
  });
  filter();
}
for (const link of all("a[href^='#']")) link.addEventListener("click", () => reveal(link.hash));
window.addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
