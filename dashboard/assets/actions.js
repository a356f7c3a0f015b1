// What links, forms and keys do beyond what the browser does with them.

import { navigate } from "./live.js";

/** Until the user chooses, these follow the results: a new metric gets its column. */
const FOLLOWING = ["column", "metric", "at", "across", "up"];

/**
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
async function copyTarget(link) {
  const response = await fetch(link.href);
  if (!response.ok) throw new Error(response.statusText);
  await navigator.clipboard.writeText(await response.text());
  const label = link.dataset.label ?? link.textContent ?? "";
  link.dataset.label = label;
  link.textContent = "Copied";
  setTimeout(() => link.replaceChildren(label), 1500);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} changed The name of the field that the user has just changed.
 * @returns {URLSearchParams} Without the fields that say nothing.
 */
function queryOf(form, changed = "") {
  const query = new URLSearchParams();
  const before = new URLSearchParams(location.search);
  for (const [key, value] of new FormData(form)) {
    if (FOLLOWING.includes(key) && key !== changed && !before.has(key)) continue;
    if (value !== "" && !(key === "smooth" && value === "0")) query.append(key, String(value));
  }
  return query;
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof Element ? event.target : null;
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target)) menu.removeAttribute("open");
  }
  const link = target?.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if ("instant" in link.dataset) {
    event.preventDefault();
    navigate(new URL(link.href).searchParams);
  }
  // Browsers offer the clipboard only on localhost and over TLS. Elsewhere the link downloads the file.
  if ("copy" in link.dataset && navigator.clipboard) {
    event.preventDefault();
    copyTarget(link).catch(() => location.assign(link.href));
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  if ("instant" in form.dataset) {
    event.preventDefault();
    navigate(queryOf(form), ["q"]);
  }
});

// What is typed waits for Enter.
document.addEventListener("change", (event) => {
  const control = event.target;
  if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement)) return;
  if (!control.form?.matches("[data-instant]") || control.matches("[type=search], [type=number]")) return;
  const query = queryOf(control.form, control.name);
  for (const key of control.dataset.resets?.split(" ") ?? []) query.delete(key);
  const page = new URLSearchParams(location.search).get("page");
  if (page && control.type === "checkbox") query.set("page", page);
  navigate(query, [control.name]);
});

document.addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit();
  const menu = event.key === "Escape" ? document.querySelector(".menu[open]") : null;
  menu?.removeAttribute("open");
  menu?.querySelector("summary")?.focus();
});
