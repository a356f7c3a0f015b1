// What the plots share: colours, axes, numbers, dragging and picking.

import { changeView } from "../live.js";
import { hideTip, showTip } from "../tip.js";

/** @import { Chart } from "../vendor/echarts-6.1.0/echarts.esm.min.js" */

const LEAST_DRAG_PX = 12;

/**
 * What the library says of a point under the pointer.
 * @typedef {{data?: {key?: string, tip?: string}, event: {event: MouseEvent}}} PointEvent
 */

/**
 * @param {string} name A variable of the style sheet.
 * @returns {string}
 */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {number} value
 * @param {number} digits Significant ones.
 * @returns {string}
 */
export function brief(value, digits = 4) {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-4 || size >= 1e7) ? rounded.toExponential() : String(rounded);
}

/**
 * @param {string} text
 * @param {number} length
 * @returns {string} Without its middle, since long names tend to differ at their ends.
 */
export function elide(text, length) {
  const chars = [...text];
  if (chars.length <= length) return text;
  return `${chars.slice(0, length / 2).join("")}…${chars.slice(-length / 2).join("")}`;
}

/**
 * @param {boolean} isLog
 * @param {string} name
 * @returns {{axisLabel: object} & Record<string, unknown>}
 */
export function numberAxis(isLog, name = "") {
  const muted = colour("muted");
  return {
    type: isLog ? "log" : "value",
    scale: true,
    name,
    nameLocation: "middle",
    nameGap: 26,
    nameTextStyle: { color: muted },
    axisLabel: { color: muted, hideOverlap: true, formatter: (/** @type {number} */ value) => brief(value, 6) },
    axisLine: { onZero: false, lineStyle: { color: colour("line") } },
    splitLine: { lineStyle: { color: colour("line"), opacity: 0.6 } },
  };
}

/** @returns {object} What every plot's options start from. */
export function frame() {
  return {
    animation: false,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    grid: { left: 8, right: 16, top: 14, bottom: 4, outerBoundsMode: "same" },
    toolbox: { show: false },
    brush: { xAxisIndex: 0, yAxisIndex: 0, seriesIndex: [], transformable: false, brushStyle: { color: "#8884", borderWidth: 0 } },
  };
}

/**
 * On a touch screen a drag has to scroll the page, and the form does the same job.
 * @param {Chart} chart
 * @param {"lineX" | "rect"} brushType
 * @param {(xs: number[], ys: number[]) => void} done Gets the least and the greatest of each, or nothing for a
 * direction in which the pointer has hardly moved.
 */
export function onDrag(chart, brushType, done) {
  if (matchMedia("(pointer: coarse)").matches) return;
  // This draws the whole chart again, so it waits for the pointer.
  const allowDragging = () => {
    chart.getDom().onpointerenter = null;
    chart.dispatchAction({ type: "takeGlobalCursor", key: "brush", brushOption: { brushType, brushMode: "single" } });
  };
  chart.getDom().onpointerenter = allowDragging;
  if (chart.getDom().matches(":hover")) allowDragging();
  chart.on("brushEnd", (/** @type {{areas: {range: number[] | number[][]}[]}} */ event) => {
    const [first, second] = event.areas[0]?.range ?? [];
    chart.dispatchAction({ type: "brush", areas: [] }, { silent: true });
    if (first === undefined || second === undefined) return;
    const [across, down] = Array.isArray(first) && Array.isArray(second) ? [first, second] : [[first, second].flat(), [20, 20]];
    const hasMoved = [across, down].map(([from, to]) => Math.abs(to - from) >= LEAST_DRAG_PX);
    if (!hasMoved.includes(true)) return;
    const corners = [0, 1].map((end) => chart.convertFromPixel({ gridIndex: 0 }, [across[end], down[end]]));
    const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis]).sort((a, b) => a - b));
    done(hasMoved[0] ? xs : [], hasMoved[1] ? ys : []);
  });
}

/**
 * A point with a `tip` shows it, and a click on one with a `key` picks its setting.
 * @param {Chart} chart
 */
export function showAndPickPoints(chart) {
  chart.on("mousemove", (/** @type {PointEvent} */ { data, event }) => {
    if (data?.tip) showTip([{ text: data.tip }], event.event);
  });
  chart.on("mouseout", hideTip);
  chart.on("click", (/** @type {PointEvent} */ { data }) => {
    const key = data?.key;
    if (!key) return;
    changeView((query) => (query.has("pick", key) ? query.delete("pick", key) : query.append("pick", key)));
  });
}

/**
 * @param {string} tone
 * @returns {object}
 */
export function hollow(tone) {
  return { color: "transparent", borderColor: tone, borderWidth: 1.2, opacity: 0.9 };
}
