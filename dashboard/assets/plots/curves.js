// Training curves. The coordinator has averaged, smoothed and thinned them, and does so again for each zoom.

import { changeView } from "../live.js";
import { hideTip, showTip } from "../tip.js";
import { brief, colour, elide, frame, numberAxis, onDrag } from "./common.js";

/** @import { Chart } from "../vendor/echarts-6.1.0/echarts.esm.min.js" */

/**
 * x, the mean, the SD and the number of seeds. Over time, the step follows.
 * @typedef {[number, number | null, number | null, number, number?]} Point
 *
 * @typedef {object} Line
 * @property {string} name
 * @property {number} colour
 * @property {number} seeds
 * @property {boolean} isCutShort
 * @property {string | null} stray For a seed that diverged or failed, the words at its end.
 * @property {Point[]} points
 *
 * @typedef {object} Plot
 * @property {string} metric
 * @property {boolean} isOverTime
 * @property {boolean} isLog
 * @property {[number | null, number | null] | null} window
 * @property {Line[]} lines
 */

const COLOURS = 16;
const MOST_WITH_BANDS = 12;
const MOST_APART = 20;
const MOST_IN_TIP = 8;

/**
 * @param {Chart} chart
 * @param {HTMLElement} host
 * @param {Plot} plot
 */
export function drawCurves(chart, host, plot) {
  const tones = Array.from({ length: COLOURS }, (_, index) => colour(`colour-${index}`));
  const hasBands = plot.lines.length <= MOST_WITH_BANDS;
  const [least, most] = rangeOf(plot, hasBands);
  const series = [];
  for (const line of plot.lines.length > MOST_APART ? joinAlike(plot.lines) : plot.lines) {
    if (hasBands && line.seeds > 1) series.push(band(line, tones[line.colour], least));
    series.push(seriesOf(plot, line, tones[line.colour], [least, most]));
  }
  const x = numberAxis(false, plot.isOverTime ? "seconds" : "step");
  const y = numberAxis(plot.isLog);
  const withoutEnds = { showMinLabel: false, showMaxLabel: false };
  const axisPointer = { show: true, snap: false, triggerEmphasis: false, triggerTooltip: false, label: { show: false } };
  const [min, max] = [0, 1].map((end) => plot.window?.[end] ?? ["dataMin", "dataMax"][end]);
  const options = {
    ...frame(),
    xAxis: { ...x, min, max, axisPointer, axisLabel: { ...x.axisLabel, ...(plot.window || plot.isOverTime ? withoutEnds : {}) } },
    yAxis: { ...y, min: least, max: most, axisLabel: { ...y.axisLabel, ...withoutEnds } },
    series,
  };
  chart.setOption(options, { notMerge: true });

  host.onpointermove = (event) => showValues(chart, host, plot, tones, event);
  host.ondblclick = () => zoom([]);
  onDrag(chart, "lineX", zoom);
}

/**
 * The library takes milliseconds for each series, so lines that look the same become one, with gaps between them.
 * @param {Line[]} lines
 * @returns {Line[]}
 */
function joinAlike(lines) {
  /** @type {Map<string, Line>} */
  const joined = new Map();
  const apart = [];
  for (const line of lines) {
    if (line.stray || line.points.filter(([, mean]) => mean !== null).length < 3) {
      apart.push(line);
      continue;
    }
    const look = `${line.colour} ${line.isCutShort}`;
    const all = joined.get(look) ?? { ...line, name: look, points: [] };
    all.points.push(...line.points, [line.points[0][0], null, null, 0]);
    joined.set(look, all);
  }
  return [...joined.values(), ...apart];
}

/** @param {number[]} ends None shows all. */
function zoom(ends) {
  changeView((query) => {
    for (const [index, key] of ["from", "to"].entries()) {
      // To a hundredth of the window.
      const unit = 10 ** Math.floor(Math.log10(ends[1] - ends[0]) - 2);
      if (ends.length === 0) query.delete(key);
      else query.set(key, String(Number((Math.round(ends[index] / unit) * unit).toPrecision(12))));
    }
  });
}

/**
 * It covers the sound lines. A seed that explodes may leave the plot, rather than flatten the others.
 * @param {Plot} plot
 * @param {boolean} hasBands
 * @returns {[number, number]}
 */
function rangeOf(plot, hasBands) {
  const sound = plot.lines.filter((line) => line.stray === null);
  const scaled = plot.isLog ? Math.log : Number;
  let least = Infinity;
  let most = -Infinity;
  for (const line of sound.length > 0 ? sound : plot.lines) {
    for (const [, mean, sd] of line.points) {
      if (mean === null) continue;
      const reach = hasBands ? (sd ?? 0) : 0;
      for (const end of [mean, mean - reach, mean + reach]) {
        const value = scaled(end);
        if (!Number.isFinite(value)) continue;
        least = Math.min(least, value);
        most = Math.max(most, value);
      }
    }
  }
  if (least > most) return [1, 10];
  const margin = (most - least || Math.abs(most) || 1) * 0.05;
  const unscaled = plot.isLog ? Math.exp : Number;
  return [unscaled(least - margin), unscaled(most + margin)];
}

/**
 * @param {Plot} plot
 * @param {Line} line
 * @param {string} tone
 * @param {[number, number]} range Of the y axis.
 * @returns {object}
 */
function seriesOf(plot, line, tone, [least, most]) {
  // A browser gives up on a line that runs for millions of pixels.
  const reach = plot.isLog ? Infinity : 100 * (most - least);
  const near = (/** @type {number} */ mean) => Math.min(Math.max(mean, least - reach), most + reach);
  const data = line.points.map(([x, mean]) => [x, mean === null || (plot.isLog && mean <= 0) ? null : near(mean)]);
  const finite = data.filter(([, mean]) => mean !== null);
  const type = line.stray ? "dashed" : line.isCutShort ? "dotted" : "solid";
  const series = {
    name: line.name,
    type: "line",
    silent: true,
    emphasis: { disabled: true },
    // A point by itself has no line to show it.
    showSymbol: finite.length < 3,
    data,
    itemStyle: { color: tone },
    lineStyle: { type, width: plot.lines.length > MOST_APART ? 1 : 1.7 },
  };
  const end = finite.at(-1) ?? data[0];
  if (!line.stray || !end) return series;
  const isOneOfFew = plot.lines.filter((other) => other.stray).length <= 3;
  const label = { show: isOneOfFew, position: "insideEndBottom", color: colour("ink"), formatter: () => `✕ ${line.stray}` };
  return { ...series, markLine: { silent: true, symbol: "none", precision: 10, label, data: [{ xAxis: end[0] }] } };
}

/**
 * @param {Line} line
 * @param {string} tone
 * @param {number} floor The plot's lower edge, since a log axis has no place for less than zero.
 * @returns {object}
 */
function band(line, tone, floor) {
  /** @type {number[][][]} Each piece between two gaps, as x with the lower and the upper edge. */
  const pieces = [[]];
  for (const [x, mean, sd] of line.points) {
    if (mean === null || sd === null) pieces.push([]);
    else pieces[pieces.length - 1].push([x, Math.max(mean - sd, floor), Math.max(mean + sd, floor)]);
  }
  /** @type {(context: unknown, api: {coord(value: number[]): number[]}) => object} */
  const renderItem = (_, api) => {
    const polygon = (/** @type {number[][]} */ piece) => {
      const upper = piece.map(([x, , high]) => api.coord([x, high]));
      const lower = piece.map(([x, low]) => api.coord([x, low])).reverse();
      return { type: "polygon", shape: { points: [...upper, ...lower] }, style: { fill: tone, opacity: 0.14 } };
    };
    return { type: "group", children: pieces.filter((piece) => piece.length > 1).map(polygon) };
  };
  return { type: "custom", silent: true, clip: true, z: 1, renderItem, data: [[line.points[0]?.[0], floor]] };
}

/**
 * Of the lines that are nearest to the pointer.
 * @param {Chart} chart
 * @param {HTMLElement} host
 * @param {Plot} plot
 * @param {string[]} tones
 * @param {PointerEvent} event
 */
function showValues(chart, host, plot, tones, event) {
  const box = host.getBoundingClientRect();
  const pixel = [event.clientX - box.x, event.clientY - box.y];
  if (!chart.containPixel("grid", pixel)) return hideTip();
  const [x, y] = chart.convertFromPixel({ gridIndex: 0 }, pixel);
  const found = [];
  for (const line of plot.lines) {
    if (line.points.length === 0) continue;
    const point = line.points.reduce((best, own) => (Math.abs(own[0] - x) < Math.abs(best[0] - x) ? own : best));
    const isBeside = Math.abs(chart.convertToPixel({ gridIndex: 0 }, [point[0], y])[0] - pixel[0]) < 20;
    const isAlong = line.points[0][0] <= x && x <= line.points[line.points.length - 1][0];
    if (isBeside || isAlong) found.push({ line, point, distance: Math.abs((point[1] ?? Number.MAX_VALUE) - y) });
  }
  const nearest = found.sort((a, b) => a.distance - b.distance).slice(0, MOST_IN_TIP);
  const lines = nearest.map(({ line, point }) => ({ colour: tones[line.colour], text: describe(line, point) }));
  showTip(lines, event);
}

/**
 * @param {Line} line
 * @param {Point} point
 * @returns {string} "0.75 ± 0.071 at step 1: lr=0.1"
 */
function describe(line, [x, mean, sd, seeds, step]) {
  let text = mean === null ? "no value" : brief(mean);
  if (sd !== null) text += ` ± ${brief(sd, 2)}`;
  if (mean !== null && seeds < line.seeds) text += ` (${seeds} of ${line.seeds})`;
  const place = step === undefined ? `step ${x}` : `step ${step}, ${brief(x, 3)} s`;
  return `${text} at ${place}: ${elide(line.name, 80)}`;
}
