// Tells the coordinator that a page is open, and the page when the coordinator is about to stop.

const PAUSE_MS = 800;

/** @returns {Promise<void>} */
async function ask() {
  const response = await fetch(new URL("../pulse", import.meta.url)).catch(() => null);
  if (response?.ok) postMessage(await response.text().catch(() => ""));
  setTimeout(ask, PAUSE_MS);
}

ask();
