// A metric against one parameter.

import { colour, frame, hollow, onDrag, showAndPickPoints } from "./common.js";
import { identity, optionsOf, select } from "./selection.js";

/** @import { Chart } from "../vendor/echarts-6.1.0/echarts.esm.min.js" */
/** @import { Axis, Setting, Settings } from "./selection.js" */

/** With more points, their bars would hide them. */
const MOST_WITH_BARS = 150;

/**
 * @param {Chart} chart
 * @param {Settings} data
 * @param {number} index Of the parameter's axis.
 */
export function drawScatter(chart, data, index) {
  const axis = data.axes[index];
  const settings = data.settings.filter((setting) => setting.at[index] !== null);
  const barred = settings.length > MOST_WITH_BARS ? [] : settings.filter((setting) => setting.isSelected && setting.sd);
  const heights = [...data.settings.map((setting) => setting.mean ?? NaN), ...barred.flatMap(endsOfBar)];
  const isShown = (/** @type {number} */ height) => (data.metric.scale === "log" ? height > 0 : !Number.isNaN(height));
  const xAxis = optionsOf(axis, settings.map((setting) => setting.at[index] ?? 0));
  const yAxis = optionsOf(data.metric, heights.filter(isShown));
  const worst = data.isLowerBetter ? yAxis.max : yAxis.min;

  // A key is a hash, so it spreads the points of a category the same way each time.
  const spread = (/** @type {Setting} */ setting) => (Number.parseInt(setting.key.slice(0, 2), 16) / 255 - 0.5) * 0.4;
  const xOf = (/** @type {Setting} */ setting) => (setting.at[index] ?? 0) + (axis.scale === "categories" ? spread(setting) : 0);
  const tones = { selected: colour("colour-0"), picked: colour("colour-1"), other: colour("faint") };
  const point = (/** @type {Setting} */ setting) => {
    const tone = setting.isPicked ? tones.picked : setting.isSelected ? tones.selected : tones.other;
    return {
      ...identity(data, setting),
      value: [xOf(setting), setting.mean ?? worst],
      symbol: setting.hasDiverged ? "triangle" : "circle",
      symbolSize: setting.isPicked || setting.hasDiverged ? 12 : settings.length > MOST_WITH_BARS ? 5 : 8,
      itemStyle: setting.isResult ? { color: tone } : hollow(tone),
    };
  };
  const layer = (/** @type {Setting} */ setting) => Number(setting.isSelected) + 2 * Number(setting.isPicked);
  const bars = barred.map((setting) => endsOfBar(setting).map((end) => [xOf(setting), Math.max(end, yAxis.min)]));
  const series = [
    { type: "lines", coordinateSystem: "cartesian2d", silent: true, z: 1, data: bars, lineStyle: { color: tones.selected, opacity: 0.4 } },
    { id: "settings", type: "scatter", progressive: 0, clip: false, data: settings.sort((a, b) => layer(a) - layer(b)).map(point) },
  ];
  chart.setOption({ ...frame(), xAxis, yAxis, series }, { notMerge: true });
  showAndPickPoints(chart);
  onDrag(chart, "rect", (xs, ys) => {
    /** @type {[Axis, number[][]][]} */
    const brushed = [];
    if (xs.length > 0) brushed.push([axis, [xs]]);
    if (ys.length > 0) brushed.push([data.metric, [ys]]);
    select(data, brushed);
  });
}

/**
 * @param {Setting} setting
 * @returns {number[]}
 */
function endsOfBar({ mean, sd }) {
  return [(mean ?? NaN) - (sd ?? 0), (mean ?? NaN) + (sd ?? 0)];
}
