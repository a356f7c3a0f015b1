// Fetches the page again and morphs it in place: each second, and when the user changes its view.

import { Idiomorph } from "./vendor/idiomorph-0.8.0/idiomorph.esm.js";

const PAUSE_MS = 1000;
const PAUSE_WHILE_LOADING_MS = 100;
const TIMEOUT_MS = 30000;
const HOW_TO_REOPEN = "To open it again, run `sweepr serve` in the project's folder.";

/**
 * Why the page is fetched: to keep it fresh, or for another view.
 * @typedef {"poll" | "view"} Reason
 */

/** What the server last sent, if all of it is on the page. */
let shown = "";
/** Counts fetches. Only the latest counts, since an earlier one may be for another view. */
let latest = 0;
let isNavigating = false;
/** The view that the page's links and forms were made for. */
let shownQuery = new URLSearchParams(location.search);
/** The user has typed since asking for another view. */
let hasTyped = false;
/** The page shows the state in which the coordinator stopped. */
let isFinal = false;

/** @returns {HTMLElement | null} */
function logBox() {
  return document.getElementById("log-text");
}

/**
 * @param {Element} box
 * @returns {boolean}
 */
function isAtEnd(box) {
  return box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
}

/**
 * @param {Element} part
 * @returns {boolean} Whether an update would take something out of the user's hands.
 */
function isInUse(part) {
  if (part === logBox() && !isAtEnd(part)) return true;
  if (part.matches("select:focus, input[type=range]:active")) return true;
  if (!part.matches("[data-live]")) return false;
  const selection = document.getSelection();
  const isSelected = selection !== null && !selection.isCollapsed && selection.containsNode(part, true);
  return isSelected || part.querySelector("a:active, input:active, button:active") !== null;
}

/**
 * @param {Element} main
 * @param {Element} fresh
 * @param {Reason} reason
 * @returns {boolean} Whether all of it was updated.
 */
function morph(main, fresh, reason) {
  let isWhole = true;
  /** @type {(old: Node, node: Node) => boolean} */
  const beforeNodeMorphed = (old, node) => {
    if (!(old instanceof HTMLElement && node instanceof HTMLElement)) return true;
    // A chart's own elements are the library's.
    if (old.matches(".chart") && node.matches(".chart") && old.id === node.id) {
      Object.assign(old.dataset, node.dataset);
      old.ariaLabel = node.ariaLabel;
      return false;
    }
    if (reason !== "poll" || !isInUse(old)) return true;
    isWhole = false;
    return false;
  };
  /** @type {(name: string, element: Element) => boolean} */
  const beforeAttributeUpdated = (name, element) => {
    const isTheUsers = element.matches("input:not([type=hidden]), textarea") && ["value", "checked"].includes(name);
    // A checkbox of the view may have come to stand for another setting.
    const isOfTheView = element.matches("[type=checkbox][form=view]");
    return name !== "open" && !(reason === "poll" && isTheUsers && !isOfTheView);
  };
  const log = logBox();
  const followsLog = log === null || isAtEnd(log);
  Idiomorph.morph(main, fresh, {
    ignoreActiveValue: hasTyped && document.activeElement?.matches("[type=search], [type=number]"),
    callbacks: { beforeNodeMorphed, beforeAttributeUpdated },
  });
  if (followsLog) logBox()?.scrollTo({ top: logBox()?.scrollHeight });
  document.getElementById("log-paused")?.toggleAttribute("hidden", followsLog);
  document.dispatchEvent(new Event("morphed"));
  return isWhole;
}

/** @param {string} trouble Empty when all is well. */
function showConnection(trouble) {
  const banner = document.getElementById("connection");
  if (banner && banner.textContent !== trouble) {
    banner.textContent = trouble;
    banner.hidden = !trouble;
    document.body.classList.toggle("disconnected", Boolean(trouble) && !isFinal);
  }
}

function showDisconnected() {
  const stale = `Disconnected from the coordinator, so this may be out of date. Reconnecting… If it has stopped: ${HOW_TO_REOPEN}`;
  showConnection(isFinal ? `The coordinator has stopped, and this is the final state. ${HOW_TO_REOPEN}` : stale);
}

/**
 * @param {Reason} reason
 * @returns {Promise<void>}
 */
async function refresh(reason) {
  const number = ++latest;
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const text = await response.text();
  if (number !== latest) return;
  if (!response.ok && reason !== "poll") return location.reload();
  // What the page was waiting for has turned out not to exist.
  if ([400, 404].includes(response.status) && document.querySelector(".loading")) return location.reload();
  if (response.status === 401) return showConnection("You have been signed out. Reload the page to sign in again.");
  // So a proxy answers for a coordinator that is gone.
  if (response.status === 502) return showDisconnected();
  if (!response.ok) return showConnection(`The coordinator answered ${response.status}. Trying again…`);
  const main = document.querySelector("main");
  const fresh = text === shown && reason === "poll" ? null : new DOMParser().parseFromString(text, "text/html").querySelector("main");
  if (main && fresh) shown = morph(main, fresh, reason) ? text : "";
  shownQuery = new URLSearchParams(location.search);
  showConnection("");
}

/**
 * @param {Reason} reason
 * @returns {Promise<void>}
 */
async function show(reason) {
  isNavigating = true;
  hasTyped = false;
  document.body.ariaBusy = "true";
  const number = latest + 1;
  await refresh(reason).catch(showDisconnected);
  if (number === latest) {
    isNavigating = false;
    document.body.ariaBusy = null;
  }
}

/**
 * Shows another view of this page, and keeps the scrolling and the keyboard's place.
 * @param {(query: URLSearchParams) => void} change
 */
export function changeView(change) {
  const query = new URLSearchParams(location.search);
  change(query);
  const search = query.size > 0 ? `?${query}` : "";
  if (search !== location.search) history.pushState(null, "", location.pathname + search);
  show("view");
}

/**
 * For a link or a form. Only what it changes counts, since the page may be behind an earlier change.
 * @param {URLSearchParams} target
 * @param {string[]} certain Keys that count in any case.
 */
export function navigate(target, certain = []) {
  changeView((query) => {
    for (const key of new Set([...shownQuery.keys(), ...target.keys(), ...certain])) {
      if (!certain.includes(key) && shownQuery.getAll(key).join("\n") === target.getAll(key).join("\n")) continue;
      query.delete(key);
      for (const value of target.getAll(key)) query.append(key, value);
    }
  });
}

/** @returns {Promise<void>} */
async function poll() {
  const start = performance.now();
  if (!document.hidden && !isNavigating && document.querySelector("[data-live]")) {
    await refresh("poll").catch(showDisconnected);
  }
  pollAfter(Math.min(Math.max(PAUSE_MS, 4 * (performance.now() - start)), 4 * PAUSE_MS));
}

/** @param {number} pause In milliseconds, unless the reader is waiting for a part of the page. */
function pollAfter(pause) {
  const isWaiting = document.querySelector(".loading") && document.getElementById("connection")?.hidden;
  setTimeout(poll, isWaiting ? PAUSE_WHILE_LOADING_MS : pause);
}

/** @param {MessageEvent<string>} event */
async function onPulse(event) {
  if (event.data === "running") isFinal = false;
  if (event.data !== "ending" || isFinal) return;
  await show("poll");
  isFinal = true;
}

export function keepFresh() {
  if (!document.querySelector("[data-live]")) return;
  logBox()?.scrollTo({ top: logBox()?.scrollHeight });
  addEventListener("popstate", () => show("view"));
  addEventListener("input", () => {
    hasTyped = true;
  });
  // A worker's timers go on in a tab that is hidden.
  new Worker(new URL("pulse.js", import.meta.url), { type: "module" }).addEventListener("message", onPulse);
  pollAfter(PAUSE_MS);
}
