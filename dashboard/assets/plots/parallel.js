// Parallel coordinates: an axis for each parameter, and last one for the metric.

import { colour, elide, frame, showAndPickPoints } from "./common.js";
import { identity, optionsOf, select } from "./selection.js";

/** @import { Chart } from "../vendor/echarts-6.1.0/echarts.esm.min.js" */
/** @import { Setting, Settings } from "./selection.js" */

const SHADES = 9;

/**
 * @param {Chart} chart
 * @param {Settings} data
 */
export function drawParallel(chart, data) {
  const axes = [...data.axes, data.metric];
  const valuesOf = (/** @type {Setting} */ setting) => [...setting.at, setting.mean];
  const nameLength = Math.max(8, Math.floor(chart.getWidth() / axes.length / 8));
  const parallelAxis = axes.map((axis, dim) => {
    const values = data.settings.map((setting) => valuesOf(setting)[dim]).filter((value) => value !== null);
    const options = optionsOf(axis, values);
    const axisLabel = { ...Object(options.axisLabel), color: colour("ink"), textBorderColor: colour("card"), textBorderWidth: 3 };
    const looks = { nameLocation: "end", nameGap: 14, axisLabel, axisLine: { lineStyle: { color: colour("muted") } } };
    const areaSelectStyle = { width: 22, color: "rgba(128, 128, 128, 0.25)", borderWidth: 0 };
    return { ...options, ...looks, id: String(dim), dim, name: elide(axis.name, nameLength), realtime: false, areaSelectStyle };
  });

  // By rank, so that one outlier does not take all the colours. The best are drawn last.
  const sign = data.isLowerBetter ? -1 : 1;
  const goodness = (/** @type {Setting} */ setting) => (setting.mean === null ? -Number.MAX_VALUE : sign * setting.mean);
  const results = data.settings.filter((setting) => setting.isResult && setting.isSelected);
  results.sort((a, b) => goodness(a) - goodness(b));
  const shades = Array.from({ length: SHADES }, (_, shade) => colour(`shade-${shade}`));
  const line = (/** @type {Setting} */ setting) => ({ ...identity(data, setting), value: valuesOf(setting) });
  const shaded = results.map((setting, rank) => {
    return { ...line(setting), lineStyle: { color: shades[Math.floor((rank * SHADES) / results.length)] } };
  });
  const others = data.settings.filter((setting) => !(setting.isResult && setting.isSelected)).map(line);
  const picked = data.settings.filter((setting) => setting.isPicked).map(line);
  /** @type {(id: string, lines: object[], lineStyle: {opacity: number} & Record<string, unknown>) => object} */
  const series = (id, lines, lineStyle) => {
    return { id, type: "parallel", progressive: 0, data: lines, lineStyle, activeOpacity: lineStyle.opacity, inactiveOpacity: lineStyle.opacity };
  };
  const options = {
    ...frame(),
    brush: undefined,
    parallel: { left: 50, right: 90, top: 36, bottom: 14 },
    parallelAxis,
    series: [
      series("others", others, { color: colour("faint"), width: 1, opacity: 0.3 }),
      series("settings", shaded, { width: shaded.length > 300 ? 1 : 1.6, opacity: shaded.length > 300 ? 0.35 : 0.75 }),
      series("picked", picked, { color: colour("colour-1"), width: 3, opacity: 1 }),
    ],
  };
  chart.setOption(options, { notMerge: true });

  for (const [dim, axis] of axes.entries()) {
    const { min, max } = parallelAxis[dim];
    const within = (/** @type {number} */ end) => Math.min(Math.max(end, min), max);
    const intervals = axis.brushed.map(([from, to]) => [within(from ?? min), within(to ?? max)]);
    if (intervals.length > 0) chart.dispatchAction({ type: "axisAreaSelect", parallelAxisId: String(dim), intervals }, { silent: true });
  }
  // An axis does not draw a selection that it is told of until the next update.
  if (axes.some((axis) => axis.brushed.length > 0)) chart.setOption({});
  showAndPickPoints(chart);
  chart.on("axisareaselected", (/** @type {{parallelAxisId: string, intervals: number[][]}} */ event) => {
    select(data, [[axes[Number(event.parallelAxisId)], event.intervals]]);
  });
}
