// The inbox. A card never moves or goes by itself, so that a click cannot land on another call's button.

import { $, ask, badge, button, diff, facts, h, moment } from "./page.js";

const HOUR_S = 3600;
const cards = new Map();

export async function update(pending) {
  for (const [id, { footer }] of cards) {
    if (!pending.includes(id) && !footer.inert && footer.querySelector("button")) {
      footer.replaceChildren(h("span.muted", "Answered elsewhere, or expired."));
    }
  }
  if (pending.some((id) => !cards.has(id))) {
    const fresh = (await ask("approvals")).filter(({ id }) => !cards.has(id));
    $("inbox").append(...fresh.reverse().map(card));
  }
  $("idle").hidden = cards.size > 0;
}

function card(approval) {
  const { id, host, tool, risk, rules, accesses, command, detail } = approval;
  const footer = Object.assign(h("footer"), { tabIndex: -1, ariaLive: "polite" });
  const problem = h("span.problem");
  const answer = (approve, seconds) => async () => {
    footer.inert = true;
    try {
      await ask("answer", { id, approve, seconds });
      footer.replaceChildren(...(approve ? [badge("approved"), "The agent can repeat the call."] : [badge("rejected")]));
    } catch (error) {
      problem.textContent = error.message;
    }
    footer.inert = false;
    footer.focus();
  };
  footer.append(
    button("button.primary", "Approve once", answer(true, 0)),
    button("button", "Approve these rules for 1 hour", answer(true, HOUR_S)),
    button("button.danger", "Reject", answer(false, 0)),
    problem,
  );
  cards.set(id, { footer });
  return h(
    "article.card.approval",
    h("h2", `${host} asks to use ${tool || "a tool"}`, risk === "high" && h("span.badge.deny", "high risk")),
    facts({
      Why: rules.map((rule) => h("div", h("b", rule.id), ` ${rule.reason}`)),
      "It would": accesses.map(({ action, target }) => h("div.code", `${action} ${target}`)),
      Machine: approval.machine_name,
      In: approval.cwd,
      Session: approval.session,
      "Role needed": approval.roles.join(", "),
      Approval: `${id}, expires ${moment(approval.expires)}`,
    }),
    command && h("pre", command),
    detail && diff(detail),
    footer,
  );
}
