// A search's trials, and its best so far.

import { brief, colour, frame, hollow, numberAxis, showAndPickPoints } from "./common.js";

/** @import { Chart } from "../vendor/echarts-6.1.0/echarts.esm.min.js" */

/**
 * @typedef {object} Trial
 * @property {number} number
 * @property {string} key
 * @property {string} name
 * @property {number | null} score
 * @property {number | null} stoppedAt
 * @property {number | null} bestSoFar
 * @property {boolean} isWinner
 * @property {boolean} isPicked
 */

/**
 * @param {Chart} chart
 * @param {{metric: string, trials: Trial[]}} search
 */
export function drawSearch(chart, { metric, trials }) {
  const tones = { finished: colour("colour-0"), picked: colour("colour-1"), winner: colour("colour-2"), pruned: colour("muted") };
  const point = (/** @type {Trial} */ trial) => {
    const isPruned = trial.stoppedAt !== null;
    const own = trial.isWinner ? tones.winner : isPruned ? tones.pruned : tones.finished;
    const tone = trial.isPicked ? tones.picked : own;
    const fate = isPruned ? `, pruned at step ${trial.stoppedAt}` : "";
    return {
      key: trial.key,
      tip: `trial ${trial.number}: ${trial.name}\n${metric} ${brief(trial.score ?? NaN)}${fate}`,
      value: [trial.number, trial.score],
      symbol: trial.isWinner ? "diamond" : "circle",
      symbolSize: trial.isWinner ? 16 : 7,
      itemStyle: isPruned ? hollow(tone) : { color: tone },
    };
  };
  const scored = trials.filter((trial) => trial.score !== null);
  const scores = scored.map((trial) => trial.score ?? 0).sort((a, b) => a - b);
  // A few losses that are far above the usual would flatten the rest.
  const isLog = scores[0] > 0 && scores[scores.length - 1] > 50 * scores[Math.floor(scores.length / 2)];
  const best = trials.map((trial) => [trial.number, trial.bestSoFar]);
  const options = {
    ...frame(),
    xAxis: { ...numberAxis(false, "trial"), minInterval: 1 },
    yAxis: numberAxis(isLog),
    series: [
      { id: "best", type: "line", step: "end", silent: true, showSymbol: false, data: best, lineStyle: { color: tones.winner } },
      { id: "trials", type: "scatter", progressive: 0, data: scored.map(point) },
    ],
  };
  chart.setOption(options, { notMerge: true });
  showAndPickPoints(chart);
}
