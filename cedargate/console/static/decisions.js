// The summary and the live list.

import { chart } from "./chart.js";
import { explanation } from "./explanation.js";
import { $, agentOf, ask, badge, button, complain, h, moment, number } from "./page.js";

const form = $("filters");
let generation = 0;
let nextPage = 0;

const filters = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

/** Rows that are there stay, so that an update takes neither the keyboard's focus nor the older pages. */
export async function update({ anew = false } = {}) {
  const mine = (generation += anew);
  const [summary, page] = await Promise.all([ask("summary", filters()), ask("records", filters())]);
  if (mine !== generation) return;
  complain(null);
  summarise(summary);
  const known = page.records.findIndex((record) => record.id === $("rows").firstChild?.dataset.id);
  if (anew || known < 0) {
    $("rows").replaceChildren();
    extend(page);
  } else {
    $("rows").prepend(...page.records.slice(0, known).map(row));
  }
}

function extend(page) {
  $("rows").append(...page.records.map(row));
  nextPage = page.next_page;
  $("older").hidden = !nextPage;
  $("none").hidden = Boolean($("rows").firstChild);
}

function summarise({ timeline, since_ms, rules, agents }) {
  const totals = Object.entries(timeline).map(([verdict, counts]) =>
    h("div", h("b", number(counts.reduce((sum, [, count]) => sum + count, 0))), h("span", h(`i.${verdict}`), verdict)),
  );
  $("totals").replaceChildren(...totals);
  $("chart").replaceChildren(...chart(timeline, since_ms));
  $("rules-title").textContent = filters().verdict ? "Top rules" : "Top rules that stop";
  rank($("rules"), rules, form.elements.rule);
  rank($("agents"), agents, form.elements.agent);
}

function rank(list, counts, field) {
  const focused = list.contains(document.activeElement) && document.activeElement.title;
  const items = counts.map(([name, count]) => {
    const entry = button("button", [h("span", name), h("b", number(count))], () => {
      field.value = field.value === name ? "" : name;
      refilter();
    });
    entry.title = name;
    entry.style.setProperty("--share", `${(100 * count) / counts[0][1]}%`);
    return h("li", entry);
  });
  list.replaceChildren(...(items.length ? items : [h("li.muted", "None")]));
  items.find((item) => item.firstChild.title === focused)?.firstChild.focus();
}

function row(record) {
  const when = new Date(record.time);
  const today = when.toDateString() === new Date().toDateString();
  const clock = when.toLocaleString([], { ...(!today && { dateStyle: "short" }), timeStyle: "medium", hourCycle: "h23" });
  const rules = record.observed_rules ?? (record.verdict === "allow" ? [] : (record.rules ?? []));
  const line = h(
    "tr",
    Object.assign(h("td.muted", clock), { title: moment(record.time) }),
    h("td", badge(record.verdict ?? "damaged")),
    h("td", agentOf(record), record.machine_name && h("span.muted", ` on ${record.machine_name}`)),
    h("td", h("button.call.code", record.summary || record.tool || record.id)),
    h(
      "td.muted",
      record.observed && `would ${record.observed}: `,
      record.failure || rules.map((rule) => rule.id).join(", ") || (record.approver && `approved by ${record.approver}`),
    ),
  );
  line.dataset.id = record.id;
  line.onclick = () => drill(record.id).catch(complain);
  return line;
}

export async function drill(id) {
  $("detail").replaceChildren(explanation(await ask("record", { id })));
  $("drawer").showModal();
}

const refilter = () => update({ anew: true }).catch(complain);

form.onchange = refilter;
form.onreset = () => setTimeout(refilter);
$("older").onclick = () => ask("records", { ...filters(), page: nextPage }).then(extend, complain);
$("drawer").onclick = (event) => event.target === $("drawer") && $("drawer").close();
$("rows").onkeydown = (event) => {
  const line = event.target.closest("tr");
  const next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button").focus();
};
const zone = new Intl.DateTimeFormat([], { timeZoneName: "short" }).formatToParts().at(-1).value;
$("when").textContent = `Time (${zone})`;
