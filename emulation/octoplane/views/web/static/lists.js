// The side column: EV grids, queues and the event timeline.
import { byId, html, most, number, redraw, time } from "dom.js";

const STATES = { G: "GOOD", S: "SKIP", A: "ASSUMED_BAD", D: "DENIED" };
const QUEUE_ROWS = 4;
const BRIEF_US = 5;
const ACROSS_ALL_PLANES = 32;

const empty = (text) => html("p", { class: "empty" }, text);

export function showGrids({ grids, fabric }) {
  const root = byId("evs");
  const planes = [...Array(fabric.planes).keys()];
  root.style.setProperty("--planes", planes.length);
  // Each plane's EVs make a block, in rows that fit its column.
  const across = Math.max(1, Math.floor(ACROSS_ALL_PLANES / planes.length));
  redraw(root, grids, () => {
    if (!grids.length) return [empty("No QP has EVs yet. Only MRC uses them.")];
    const row = (name, cells) => html("div", { class: "qp" }, name, ...cells);
    const heading = row(html("span", {}, "plane"), planes.map((plane) => html("div", {}, `${plane}`)));
    heading.classList.add("heading");
    const rows = grids.map(({ src, dst, qp, evs, states }) => {
      const cells = planes.map(() => html("div"));
      evs.forEach(([plane, path], n) => {
        const title = `plane ${plane}, path ${path}: ${STATES[states[n]]}`;
        cells[plane].append(html("i", { class: `ev ${states[n]}`, role: "img", title }));
      });
      for (const cell of cells) {
        cell.style.setProperty("--across", Math.min(across, cell.childElementCount) || 1);
      }
      return row(html("b", { title: `QP ${qp}` }, `${src} → ${dst}`), cells);
    });
    return [heading, ...rows];
  });
}

export function showQueues(moment, deepest) {
  if (!moment.wires) return;
  const { queued, trimmed } = moment.wires;
  const ports = Object.keys({ ...queued, ...trimmed })
    .map((index) => moment.wire(index))
    .filter((wire) => wire.queued > 1 || wire.trimmed)
    .sort((a, b) => b.queued - a.queued || b.trimmed - a.trimmed)
    .slice(0, QUEUE_ROWS);
  redraw(byId("queues"), ports, () => {
    if (!ports.length) return [empty("No port has a queue, and none has trimmed.")];
    const max = most(ports.map((port) => port.queued), deepest);
    return ports.map((port) =>
      html(
        "div",
        { class: "port" },
        html("span", { title: `${port.src} → ${port.dst}` }, `${port.src} → ${port.dst}`),
        html("progress", { max, value: port.queued, "aria-hidden": true }),
        html("span", {}, `${number(port.queued)} queued`),
        html("span", {}, `${number(port.trimmed)} trimmed`),
      ),
    );
  });
}

// The newest line is at the bottom, and in view. With `seek`, a line leads to its time.
export function showStory({ story }, until, seek) {
  const root = byId("story");
  const past = story.filter((line) => line.t <= until).length;
  root.classList.toggle("seeks", Boolean(seek));
  redraw(root, story, () =>
    story.map(({ t, until: end, tone, text }) => {
      const words = html("span", {}, `${text} `, end - t >= BRIEF_US ? html("small", {}, `by ${time(end)}`) : "");
      const line = html("li", { class: tone }, html("time", {}, time(t)), words);
      if (seek) line.onclick = () => seek(t);
      return line;
    }),
  );
  [...root.children].forEach((line, n) => line.classList.toggle("future", n >= past));
  const newest = root.children[past - 1];
  // Whoever is pointing at the list is reading it.
  if (newest && !root.matches(":hover, :focus")) {
    root.scrollTop = newest.offsetTop - root.clientHeight * 0.6;
  }
}
