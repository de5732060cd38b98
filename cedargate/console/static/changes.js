// The ledger's newest changes. A diff is fetched when its entry is opened.

import { drill } from "./decisions.js";
import { $, agentOf, ask, badge, button, complain, diff, facts, h, moment } from "./page.js";

const PAGE = 50;
const shown = new Set();

export async function update() {
  const changes = await ask("changes");
  $("ledger").prepend(...changes.filter(({ id }) => !shown.has(id)).map(entry));
  $("unchanged").hidden = shown.size > 0;
  $("cut").hidden = changes.length < PAGE;
}

function entry({ id, summary, time, violations, damaged }) {
  shown.add(id);
  const body = h("div.stack");
  const head = h(
    "summary",
    damaged && badge("damaged"),
    violations?.length > 0 && h("span.badge.deny", "violation"),
    h("b", summary ?? id),
    time && h("span.muted", moment(time)),
  );
  const details = h("details.card.change", head, body);
  details.ontoggle = () =>
    details.open && ask("change", { id }).then((change) => body.replaceChildren(...described(change)), complain);
  return details;
}

function described(change) {
  const uncopied = Object.entries(change.paths ?? {}).filter(([, { restorable }]) => !restorable);
  const about = facts({
    By: change.actor && (change.actor.user ?? agentOf(change.actor)),
    Machine: change.machine_name,
    Request: change.intent,
    In: change.root,
    "No copy of": uncopied.map(([name, { why }]) => `${name} (${why})`).join(", "),
    Notes: change.notes?.join(" "),
    "Undone by": change.undone_by,
    "To undo": !change.undone_by && change.undo && h("code", change.undo),
  });
  const decided = change.kind === "change" && change.decision;
  return [
    about,
    change.diff && diff(change.diff),
    decided && h("p", button("button", "Show the decision", () => drill(change.decision).catch(complain))),
  ].filter(Boolean);
}
