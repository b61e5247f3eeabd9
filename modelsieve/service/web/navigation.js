// The address after `#` says what is on screen, so links, reloads and Back all work.

/** For example `{table: id, ask: "fit"}`. */
export const href = (place = {}) => `#${new URLSearchParams(place)}`;

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** With `replace`, Back skips the place that is left, as when it was deleted. */
export function go(place, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(place));
  redraw();
}

export const redraw = () => dispatchEvent(new Event("hashchange"));
