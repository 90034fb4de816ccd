// Builds elements. Strings only ever become text, so that no label can become markup.

export const byId = (id) => document.getElementById(id);

/** `name` may have classes, as in `p.faint`. */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child !== null && child !== false));
  return made;
}

export const clickable = (made, onclick) => Object.assign(made, { onclick, className: `${made.className} link` });

export const grouped = (number) => number.toLocaleString("en");

/** The first few, and a line for the rest. */
export function firstOf(items, count, show) {
  const more = items.length > count ? [element("p.faint", `and ${grouped(items.length - count)} more`)] : [];
  return [...items.slice(0, count).map(show), ...more];
}

/** Calls `work` soon after each call, but never twice at once nor more often than every `milliseconds`. */
export function throttled(milliseconds, work) {
  let [isDue, isRunning] = [false, false];
  return async () => {
    isDue = true;
    while (isDue && !isRunning) {
      [isDue, isRunning] = [false, true];
      await work().catch(console.warn);
      await new Promise((resolve) => setTimeout(resolve, milliseconds));
      isRunning = false;
    }
  };
}
