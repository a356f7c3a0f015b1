// The settings that Explore draws, and how a drag becomes terms of the filter.

import { changeView } from "../live.js";
import { brief, elide, numberAxis } from "./common.js";

/**
 * @typedef {object} Axis
 * @property {string} name
 * @property {string} quoted The name as a filter writes it.
 * @property {"linear" | "log" | "categories"} scale
 * @property {[string, string][]} categories Each as it is shown, and as a filter writes it.
 * @property {[number | null, number | null][]} brushed
 *
 * @typedef {object} Setting
 * @property {string} key
 * @property {string} name
 * @property {(number | null)[]} at
 * @property {number | null} mean Null if it diverged.
 * @property {number | null} sd
 * @property {string} text
 * @property {boolean} isResult
 * @property {boolean} hasDiverged
 * @property {boolean} isSelected
 * @property {boolean} isPicked
 *
 * @typedef {object} Settings
 * @property {Axis[]} axes
 * @property {Axis} metric
 * @property {boolean} isLowerBetter
 * @property {[string, string][]} terms Each with the name that it is about.
 * @property {Setting[]} settings
 */

/**
 * Categories lie at 0, 1, 2, … on a scale of numbers, so that points can be spread around them.
 * @param {Axis} axis
 * @param {number[]} values
 * @returns {{min: number, max: number} & Record<string, unknown>}
 */
export function optionsOf(axis, values) {
  const options = numberAxis(axis.scale === "log");
  if (axis.scale === "categories") {
    const customValues = axis.categories.map((_, index) => index);
    const formatter = (/** @type {number} */ index) => elide(axis.categories[index]?.[0] ?? "", 16);
    const axisLabel = { ...options.axisLabel, customValues, formatter };
    return { ...options, min: -0.5, max: customValues.length - 0.5, axisLabel, axisTick: { customValues }, splitLine: { show: false } };
  }
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const axisLabel = { ...options.axisLabel, showMinLabel: false, showMaxLabel: false };
  if (values.length === 0) return { ...options, min: 1, max: 10 };
  if (axis.scale === "log") {
    const factor = (most / least) ** 0.04 * 1.01;
    return { ...options, axisLabel, min: least / factor, max: most * factor };
  }
  const margin = (most - least || Math.abs(most) || 1) * 0.05;
  return { ...options, axisLabel, min: least - margin, max: most + margin };
}

/**
 * @param {Axis} axis
 * @param {number[][]} ranges
 * @returns {string} Empty if they select nothing that a term could say.
 */
function termsFor(axis, ranges) {
  if (axis.scale === "categories") {
    const within = axis.categories.filter((_, index) => ranges.some(([from, to]) => from <= index && index <= to));
    const isAll = within.length === axis.categories.length;
    return within.length === 0 || isAll ? "" : `${axis.quoted}=${within.map(([, quoted]) => quoted).join(",")}`;
  }
  const last = ranges.at(-1);
  if (!last) return "";
  // Enough digits to tell the two ends well apart.
  const size = Math.max(Math.abs(last[0]), Math.abs(last[1]));
  const digits = Math.min(15, 3 + Math.floor(Math.log10(size / (last[1] - last[0]) || 1)));
  return `${axis.quoted}>=${brief(last[0], Math.max(3, digits))} ${axis.quoted}<=${brief(last[1], Math.max(3, digits))}`;
}

/**
 * Replaces what the filter says of these axes.
 * @param {Settings} data
 * @param {[Axis, number[][]][]} brushed
 */
export function select(data, brushed) {
  const others = data.terms.filter(([name]) => brushed.every(([axis]) => axis.name !== name));
  const terms = [...others.map(([, text]) => text), ...brushed.map(([axis, ranges]) => termsFor(axis, ranges))];
  const filter = terms.filter(Boolean).join(" ");
  changeView((query) => (filter ? query.set("q", filter) : query.delete("q")));
}

/**
 * @param {Settings} data
 * @param {Setting} setting
 * @returns {{key: string, tip: string}}
 */
export function identity(data, setting) {
  return { key: setting.key, tip: `${setting.name}\n${data.metric.name} ${setting.text}` };
}
