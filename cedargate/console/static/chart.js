// Decisions over time, as stacked bars. The service counts by quarters of an hour.

import { h, number } from "./page.js";

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const STEPS = [15 * MINUTE, 30 * MINUTE, 60 * MINUTE, 240 * MINUTE, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const MAX_BARS = 60;
const local = (time) => time - new Date(time).getTimezoneOffset() * MINUTE;

export function chart(timeline, since) {
  const now = Date.now();
  const start = since || Object.values(timeline).flat().reduce((least, [time]) => Math.min(least, time), now - DAY);
  const step = STEPS.find((size) => (now - start) / size <= MAX_BARS) ?? STEPS.at(-1);
  const slot = (time) => Math.floor(local(time) / step);
  const bars = Array.from({ length: slot(now) - slot(start) + 1 }, () => ({}));
  for (const [verdict, counts] of Object.entries(timeline)) {
    for (const [time, count] of counts) {
      const bar = bars[slot(time) - slot(start)];
      if (bar) bar[verdict] = (bar[verdict] ?? 0) + count;
    }
  }
  const most = Math.max(1, ...bars.map((bar) => Object.values(bar).reduce((sum, count) => sum + count, 0)));
  const day = now - start > 2 * DAY ? { month: "short", day: "numeric" } : { weekday: "short" };
  const format = { timeZone: "UTC", ...day, ...(step < DAY && { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }) };
  const label = (position) => new Date((slot(start) + position) * step).toLocaleString([], format);

  const columns = bars.map((bar, position) => {
    const parts = Object.entries(bar);
    const column = h("div", parts.map(([verdict]) => h(`i.${verdict}`)));
    parts.forEach(([, count], part) => (column.children[part].style.height = `${(100 * count) / most}%`));
    column.title = [label(position), ...parts.map(([verdict, count]) => `${number(count)} ${verdict}`)].join("\n");
    return column;
  });
  const plot = Object.assign(h("div.bars", h("span.peak", number(most)), columns), { role: "img" });
  plot.ariaLabel = `Decisions over time, at most ${most} in one bar`;
  return [plot, h("div.axis", [0, bars.length >> 1, bars.length - 1].map((position) => h("span", label(position))))];
}
