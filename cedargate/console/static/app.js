// Logging in, switching views, and keeping them current.

import * as approvals from "./approvals.js";
import * as changes from "./changes.js";
import * as decisions from "./decisions.js";
import { explanation } from "./explanation.js";
import { $, ask, complain, h, logIn } from "./page.js";
import * as tasks from "./tasks.js";

const POLL_MS = 1000;
const links = [...document.querySelectorAll("nav a")];
let head;

function route() {
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    $(link.hash.slice(1)).hidden = link !== current;
  }
}

async function poll() {
  try {
    const status = await ask("status");
    $("frozen").hidden = !status.frozen.length;
    $("frozen").textContent = `Frozen: ${status.frozen.map((name) => name || "every session").join(", ")}`;
    $("waiting").hidden = !status.pending.length;
    $("waiting").textContent = status.pending.length;
    const { workspace } = $("trial").elements;
    const option = (path) => new Option(path.split("/").slice(-2).join("/"), path);
    if (!workspace.length) workspace.append(...status.projects.map(option));
    await approvals.update(status.pending);
    if (!$("changes").hidden) await changes.update();
    if (!$("tasks").hidden) await tasks.update();
    if (status.head !== head) await decisions.update();
    head = status.head;
  } catch (error) {
    head = undefined;
    complain(error);
  }
  setTimeout(poll, POLL_MS);
}

async function start() {
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  history.replaceState(null, "", "/");
  await logIn(code);
  document.querySelector("nav").hidden = false;
  route();
  await poll();
}

$("trial").onsubmit = async (event) => {
  event.preventDefault();
  const shown = await ask("explain", Object.fromEntries(new FormData(event.target))).then(explanation, (error) =>
    h("p.banner", error.message),
  );
  $("explained").replaceChildren(shown);
};

$("theme").value = document.documentElement.dataset.theme = localStorage.theme ?? "";
$("theme").onchange = () => (localStorage.theme = document.documentElement.dataset.theme = $("theme").value);
onhashchange = () => (location.hash.startsWith("#login=") ? location.reload() : route());
start().catch(complain);
