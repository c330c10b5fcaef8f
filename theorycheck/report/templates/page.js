"use strict";
// Every number is already in the page. This script only chooses what is shown, and the address holds that:
//   #claim-dp.vi-rate?q=value+iteration&only=proved,held&open=claim-dp.series
// Before the "?" is the place in view, which gets the class "current". Any other setting belongs to that
// place: its own script stores it with `remember`, and reads it from `address()` on each "view" event.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rows = all(".rows > details");
const openAtFirst = rows.filter((row) => row.open).map((row) => row.id);
const search = document.querySelector(".tools input");
const missing = document.querySelector(".missing");
const filters = all(".tools button[value]");

function address(hash = location.hash) {
  const [, place, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  const { q = "", only = "", open = "", ...settings } = Object.fromEntries(new URLSearchParams(query));
  const listed = (text) => text.split(",").filter(Boolean);
  const offered = (kind) => filters.some((button) => button.value === kind);
  const opened = hash ? listed(open) : openAtFirst;
  return { place, q: search ? q : "", only: listed(only).filter(offered), open: opened, settings };
}

function hashOf({ place, q, only, open, settings }) {
  const parts = { q, only: only.join(), open: open.filter((id) => id !== place).join(), ...settings };
  const query = String(new URLSearchParams(Object.entries(parts).filter(([, value]) => value !== "")));
  return `#${place}${query || !place ? "?" : ""}${query.replaceAll("%2C", ",")}`; // a bare "#" is the first view
}

// Sets the current place's own settings, with no step in the history. An empty value is left out.
function remember(settings) {
  const view = address();
  history.replaceState(history.state, "", hashOf({ ...view, settings: { ...view.settings, ...settings } }));
}

// Words as they are compared: with no case or accent, in one spelling, and with "6.4" kept whole.
function words(text) {
  const plain = text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/([iy])z/g, "$1s");
  return plain.match(/\d+(?:\.\d+)+|\p{Script=Greek}|(?:(?!\p{Script=Greek})[\p{L}\p{N}])+/gu) ?? [];
}

const vocabularies = new Map();

function matches(row, { q, only }) {
  const kinds = row.dataset.kinds?.split(" ") ?? [];
  if (only.length && !only.some((kind) => kinds.includes(kind))) return false;
  if (!q.trim()) return true;
  const text = row.dataset.words ?? `${row.id} ${row.querySelector(".title").textContent}`; // a lesson lists none
  if (!vocabularies.has(row)) vocabularies.set(row, ` ${words(text).join(" ")}`);
  const stems = words(q).map((word) => word.replace(/(?<=\p{L}{3})s$/u, ""));
  if (!stems.length) return text.includes(q.trim()); // a sign, such as ≤
  return stems.every((stem) => vocabularies.get(row).includes(` ${stem}`));
}

function show() {
  const view = address();
  for (const row of rows) {
    row.classList.toggle("current", row.id === view.place);
    row.open = row.id === view.place || view.open.includes(row.id);
    row.hidden = row.id !== view.place && !matches(row, view);
  }
  for (const list of all(".rows")) list.closest("section").hidden = [...list.children].every((row) => row.hidden);
  const lacking = document.getElementById(view.place) ? null : view.place.match(/^(claim|lesson)-(.+)$/s);
  missing.hidden = !lacking;
  missing.textContent = lacking ? `This run has no ${lacking[1]} “${lacking[2]}”, which the link asks for.` : "";
  if (search) {
    if (search.value !== view.q) search.value = view.q;
    for (const button of filters) button.ariaPressed = String(view.only.includes(button.value));
    const shown = rows.filter((row) => !row.hidden).length;
    const narrowed = Boolean(view.q.trim() || view.only.length);
    document.body.classList.toggle("narrowed", narrowed);
    document.querySelector(".tools output").value = narrowed ? `${shown} found` : "";
    const pressed = filters.filter((button) => view.only.includes(button.value)).map((button) => button.textContent);
    const asked = [view.q.trim() && `“${view.q.trim()}”`, pressed.join(" or ")].filter(Boolean).join(", ");
    const excerpt = `Only ${shown} of ${rows.length} ${shown === 1 ? "is" : "are"} shown: ${asked}.`;
    document.querySelector(".excerpt").textContent = narrowed ? excerpt : ""; // for paper, which has no search bar
    document.querySelector(".nothing").hidden = shown > 0;
  }
  document.dispatchEvent(new Event("view"));
}

function scrollToView() {
  const { place, q, only } = address();
  const target = missing.hidden ? document.getElementById(place || (q || only.length ? "results" : "")) : missing;
  target?.scrollIntoView();
  return target;
}

function go(changes, { typing = false } = {}) {
  const view = address();
  const open = rows.filter((row) => row.open).map((row) => row.id);
  const hash = hashOf({ ...view, open, settings: {}, ...changes });
  if (hash !== location.hash) {
    if (typing && history.state?.typing) {
      history.replaceState({ typing }, "", hash); // a search is one step back, however many letters it has
    } else {
      history.replaceState({ scroll: scrollY }, "");
      history.pushState({ typing }, "", hash);
    }
  }
  show();
}

function narrow(changes, options) {
  go({ ...changes, place: "", open: [] }, options);
  document.getElementById("results").scrollIntoView();
}

function restore(event) {
  show();
  if (event?.state?.scroll !== undefined) scrollTo(0, event.state.scroll);
  else if (!scrollToView() && event) scrollTo(0, 0);
}

function follow(link) {
  const linked = address(link.hash);
  const target = document.getElementById(linked.place);
  // A link to a row keeps the search and the filter if they show that row.
  go(rows.includes(target) && !target.hidden ? { place: linked.place } : linked);
  scrollToView()?.querySelector(":scope > summary")?.focus({ preventScroll: true });
}

function toggle(row) {
  const open = rows.filter((other) => other.open && other !== row).map((other) => other.id);
  go({ place: row.open ? "" : row.id, open });
  row.firstElementChild.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = event.target.closest("a[href^='#']");
  const summary = event.target.closest(".rows > details > summary");
  if (!link && !summary) return;
  event.preventDefault();
  if (link) follow(link);
  else toggle(summary.parentElement);
});

if (search) {
  search.parentElement.hidden = false;
  search.addEventListener("input", () => narrow({ q: search.value }, { typing: true }));
  for (const button of filters) {
    button.addEventListener("click", () => {
      const others = address().only.filter((kind) => kind !== button.value);
      narrow({ only: button.ariaPressed === "true" ? others : [...others, button.value] });
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("[type=search], [type=text]")) {
      event.preventDefault();
      search.focus();
    }
  });
}

history.scrollRestoration = "manual"; // the browser would scroll before the rows are back as they were
window.addEventListener("popstate", restore);
document.addEventListener("DOMContentLoaded", () => restore()); // once the scripts after this one are listening
