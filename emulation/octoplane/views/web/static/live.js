// The live page: follows the lab, and turns clicks into faults and repairs.
import { byId, redraw, set } from "dom.js";
import { Views } from "views.js";

// The page shares its machine with the lab, so it draws no more often than the eye needs.
const POLL_MS = 200;
const RETRY_MS = 1000;
const token = new URLSearchParams(location.search).get("token");
let views, lab, seen;

function status(text, tone) {
  if (byId("badge").textContent !== text) byId("badge").textContent = text;
  set(byId("badge"), { class: `badge ${tone}` });
}

function showFidelity(fidelity) {
  const poor = fidelity?.ok === false;
  byId("fidelity").hidden = !poor;
  if (!poor) return;
  const text =
    "This machine fell behind the clock, so do not trust the timings. " +
    `Start the lab with --slowdown ${fidelity.suggested_slowdown}.`;
  redraw(byId("fidelity"), text, () => [text]);
}

async function act(command) {
  byId("refusal").textContent = "";
  try {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const reply = await fetch("/action", { method: "POST", headers, body: JSON.stringify(command) });
    if (!reply.ok) byId("refusal").textContent = (await reply.json()).error;
  } catch {
    byId("refusal").textContent = "the lab did not answer";
  }
}

function faultFor(item) {
  if (item.type === "plane") return { kind: "plane_down", plane: item.plane };
  if (item.type === "switch") return { kind: byId("switch-fault").value, switch: item.name };
  const rate = byId("link-fault").value;
  return { link: item.ends, ...(rate ? { kind: "loss", rate } : { kind: "link_down" }) };
}

// What a click on this item would repair: the faults that make it look broken.
function faultsOf(item, moment) {
  if (item.type === "plane") {
    return moment.faults.filter((fault) => fault.target === `plane ${item.plane}`);
  }
  const faults = moment.outagesOn(item.wires).filter((outage) => !outage.planned);
  if (item.type === "link") return faults;
  const cuts = faults.filter((fault) => fault.loss >= 1);
  return item.wires.every((wire) => cuts.some((cut) => cut.wires.includes(wire))) ? cuts : [];
}

async function choose(item) {
  const faults = faultsOf(item, views.moment);
  if (!faults.length) await act({ do: "fault", fault: faultFor(item) });
  for (const fault of faults) await act({ do: "repair", outage: fault.number });
}

async function refresh() {
  if (!views) {
    const found = await (await fetch("/fabric")).json();
    if (!found.fabric) return status("starting", "");
    lab = found.lab;
    views = new Views(found.fabric, { choose: token ? choose : undefined });
  }
  const reply = await fetch(`/view?seen=${seen}`);
  if (reply.status !== 204) {
    const view = await reply.json();
    if (view.lab !== lab) return status("another lab has this port: open its address", "bad");
    seen = view.version;
    showFidelity(view.fidelity);
    views.show(view, view.history.length - 1, Infinity);
    byId("repair-all").disabled = !token || !views.moment.faults.length;
  }
  status(token ? "running" : "watching only", "good");
}

async function follow() {
  let pause = POLL_MS;
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    console.warn(error);
    status("the lab is not answering", "bad");
    pause = RETRY_MS;
  }
  setTimeout(follow, pause);
}

byId("repair-all").onclick = () => act({ do: "repair", all: true });
if (!token) {
  byId("refusal").textContent = "To break things, open the address that `octoplane status` gives.";
}
follow();
