// Keeps a page up to date by fetching it again and swapping in the parts marked `data-live`.

const PAUSE_MS = 1000;
const TIMEOUT_MS = 10000;
const TIP_REACH_PX = 40;

/**
 * What the server last sent for each live part. The page's own markup may have been touched since.
 * @type {Map<string, string>}
 */
const received = new Map();

/**
 * @param {ParentNode} root
 * @returns {Element[]}
 */
function liveParts(root) {
  return [...root.querySelectorAll("[data-live]")];
}

/**
 * Swaps one part, and keeps its scrolling and the keyboard's place in it.
 * @param {Element} old
 * @param {Element} fresh
 */
function swap(old, fresh) {
  const scrolled = [...old.querySelectorAll(".scroll")].map((box) => ({
    left: box.scrollLeft,
    top: box.scrollTop,
    isAtEnd: box.scrollTop + box.clientHeight >= box.scrollHeight - 4,
  }));
  const controls = "a, button, [tabindex]";
  const focused = document.activeElement;
  const place = focused ? [...old.querySelectorAll(controls)].indexOf(focused) : -1;

  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, index) => {
    const before = scrolled[index] ?? { left: 0, top: 0, isAtEnd: true };
    box.scrollTo(before.left, before.isAtEnd && box.matches(".log") ? box.scrollHeight : before.top);
  });
  if (focused && place >= 0) {
    const all = [...fresh.querySelectorAll(controls)];
    const link = focused.getAttribute("href");
    const twin = all.find((control) => link && control.getAttribute("href") === link) ?? all[place];
    if (twin instanceof HTMLElement && twin.tagName === focused.tagName) twin.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} part
 * @returns {boolean} Whether a swap would take something out of the user's hands.
 */
function isInUse(part) {
  const selection = document.getSelection();
  const isSelected = selection !== null && !selection.isCollapsed && selection.containsNode(part, true);
  return isSelected || part.querySelector("select:focus, :active") !== null;
}

/** @param {string} trouble Empty when all is well. */
function showConnection(trouble) {
  const banner = document.getElementById("connection");
  if (banner && banner.textContent !== trouble) {
    banner.textContent = trouble;
    banner.hidden = !trouble;
    document.body.classList.toggle("disconnected", Boolean(trouble));
  }
}

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 401) return showConnection("You have been signed out. Reload the page to sign in again.");
  if (!response.ok) return showConnection(`The coordinator answered ${response.status}. Trying again…`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of liveParts(page)) {
    const old = document.getElementById(fresh.id);
    if (old && received.get(fresh.id) !== fresh.outerHTML && !isInUse(old)) {
      received.set(fresh.id, fresh.outerHTML);
      swap(old, fresh);
    }
  }
  showConnection("");
}

/** @returns {Promise<void>} */
async function keepFresh() {
  const start = performance.now();
  if (!document.hidden) {
    await refresh().catch(() => showConnection("Disconnected from the coordinator. This may be out of date. Reconnecting…"));
  }
  setTimeout(keepFresh, Math.min(Math.max(PAUSE_MS, 8 * (performance.now() - start)), 5 * PAUSE_MS));
}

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
 * Shows the value of the bar under the pointer, or else of the nearest point.
 * @param {PointerEvent} event
 */
function showTip(event) {
  const tip = document.getElementById("tip");
  const target = event.target instanceof Element ? event.target : null;
  let nearest = { distance: TIP_REACH_PX, text: "" };
  for (const title of target?.closest(".figure svg")?.querySelectorAll("title") ?? []) {
    const box = title.parentElement?.getBoundingClientRect();
    if (!box) continue;
    const away = Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    const distance = title.parentElement === target ? 0 : away;
    if (distance < nearest.distance) nearest = { distance, text: title.textContent ?? "" };
  }
  if (!tip) return;
  tip.textContent = nearest.text;
  tip.hidden = !nearest.text;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${event.clientY - tip.offsetHeight - 10}px`;
}

document.addEventListener("pointermove", showTip);

document.addEventListener("click", (event) => {
  const link = event.target;
  // Browsers offer the clipboard only on localhost and over TLS. Elsewhere the link downloads the file.
  if (link instanceof HTMLAnchorElement && "copy" in link.dataset && navigator.clipboard) {
    event.preventDefault();
    copyTarget(link).catch(() => location.assign(link.href));
  }
});

document.addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLFormElement && event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit();
});

for (const part of liveParts(document)) received.set(part.id, part.outerHTML);
for (const log of document.querySelectorAll(".log")) log.scrollTo(0, log.scrollHeight);
if (received.size > 0) setTimeout(keepFresh, PAUSE_MS);
