// The board of every project's tasks.

import { $, ask, h } from "./page.js";

let shown;

export async function update() {
  const { tasks, problems } = await ask("tasks");
  const text = JSON.stringify([tasks, problems]);
  if (text === shown) return;
  shown = text;
  $("board").replaceChildren(...tasks.map(row));
  $("board").closest(".card").hidden = !tasks.length;
  $("no-tasks").hidden = tasks.length > 0;
  $("unread").replaceChildren(...problems.map((problem) => h("p.banner", problem)));
}

function row(task) {
  const colour = { verified: ".allow", blocked: ".ask", leftover: ".deny" }[task.state] ?? "";
  const holds = Object.entries(task.holds).map(([rule, why]) => h("div", h("span.badge.ask", rule), ` ${why}`));
  const signals = Object.entries(task.drift_signals).map(([name, why]) => h("div.muted", `${name} ${why}`));
  return h(
    "tr",
    h("td", h("div", task.objective), h("div.muted", `${task.id} in ${task.workspace.split("/").pop()}`)),
    h("td", h(`span.badge${colour}`, task.state)),
    h("td", holds),
    h("td", `${task.budget_percent}%`),
    h("td", `${task.drift.toFixed(2)} ${task.drift_action}`, signals),
    h("td", task.next || task.reason),
  );
}
