// Numbers, times and the service's messages, as the page says them.

import { element } from "./dom.js";

export const grouped = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${grouped(n)} ${noun}${n === 1 ? "" : "s"}`;
export const size = (table) =>
  `${count(table.n_rows, "row")}, ${count(table.columns.length, "column")}`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spelledOut = (name) => capitalised(name.replaceAll("_", " "));

/** A JSON value as text. A long integer has kept its digits as raw JSON. */
export const textOf = (value) =>
  typeof value === "object" ? JSON.stringify(value) : String(value);

/** The same, with a fraction cut to the digits worth reading. */
export function rounded(value, digits = 4) {
  if (typeof value !== "number" || Number.isInteger(value)) return textOf(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e15) return value.toExponential(2);
  return size >= 10 ** (digits - 1) ? value.toFixed(digits > 3 ? 1 : 0) : value.toPrecision(digits);
}

/** Nearly none or nearly all is not rounded to none or all. */
export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

export function duration(seconds) {
  if (seconds < 1) return "under 1 s";
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function moment(timestamp) {
  const date = new Date(timestamp);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

// A message puts users' text in quotes, so an option's name is one that opens a word.
const OPTION = /(?<![^\s(])(`[^`]+`|[a-z]+(?:_[a-z]+)+)(?![\w`'])/;

/** The service's text, with each option in the words that `wordsFor` has for it. */
export const prose = (text = "", wordsFor = () => undefined) =>
  text.split(OPTION).map((part, at) => {
    if (at % 2 === 0) return part;
    const name = part.replaceAll("`", "");
    if (wordsFor(name)) return element("q", wordsFor(name));
    return name === part ? part : element("code", name);
  });
