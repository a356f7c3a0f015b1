// Draws each `.chart` from the JSON in its `data-plot`, and again when that changes.

import { drawCurves } from "./plots/curves.js";
import { drawParallel } from "./plots/parallel.js";
import { drawScatter } from "./plots/scatter.js";
import { drawSearch } from "./plots/search.js";
import { hideTip } from "./tip.js";
import { init } from "./vendor/echarts-6.1.0/echarts.esm.min.js";

/** @import { Chart } from "./vendor/echarts-6.1.0/echarts.esm.min.js" */

/**
 * Each chart, with the JSON that it was last drawn from.
 * @type {Map<HTMLElement, {chart: Chart, drawn: string}>}
 */
const charts = new Map();
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const chart = target instanceof HTMLElement ? charts.get(target)?.chart : undefined;
    if (chart && chart.getWidth() !== target.clientWidth) chart.resize();
  }
});
/** Drawing anew would end a drag. */
let isDragging = false;

/** @param {HTMLElement} host */
function draw(host) {
  const own = host.dataset.plot ?? "null";
  const shared = document.getElementById(host.dataset.source ?? "")?.dataset.plot ?? "null";
  const entry = charts.get(host) ?? { chart: init(host), drawn: "" };
  if (entry.drawn === own + shared) return;
  entry.drawn = own + shared;
  charts.set(host, entry);
  resizing.observe(host);
  entry.chart.off();
  host.onpointerleave = hideTip;
  if (host.dataset.kind === "curves") drawCurves(entry.chart, host, JSON.parse(own));
  if (host.dataset.kind === "search") drawSearch(entry.chart, JSON.parse(own));
  if (host.dataset.kind === "scatter") drawScatter(entry.chart, JSON.parse(shared), JSON.parse(own));
  if (host.dataset.kind === "parallel") drawParallel(entry.chart, JSON.parse(shared));
}

function drawAll() {
  if (isDragging) return;
  for (const [host, { chart }] of charts) {
    if (host.isConnected) continue;
    resizing.unobserve(host);
    chart.dispose();
    charts.delete(host);
  }
  for (const host of document.querySelectorAll(".chart")) {
    if (host instanceof HTMLElement) draw(host);
  }
}

document.addEventListener("morphed", drawAll);
document.addEventListener("pointerdown", (event) => {
  isDragging = event.target instanceof Element && event.target.closest(".chart") !== null;
});
for (const end of ["pointerup", "pointercancel"]) {
  document.addEventListener(end, () => {
    isDragging = false;
    // After the chart has seen the end of the drag too.
    setTimeout(drawAll);
  });
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const entry of charts.values()) entry.drawn = "";
  drawAll();
});
drawAll();
