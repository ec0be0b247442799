// One plane's picture. A link stands for every wire between its two nodes.
import { html, most, number, rem, set, sum, svg } from "dom.js";

// From pale to deep blue, so that load reads by lightness and width, whatever the eyesight.
const IDLE = [196, 205, 216];
const HALF = [58, 150, 221];
const FULL = [10, 42, 112];
const LOAD_STEPS = 20;
const ARROWS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

function loadColour(load) {
  const [low, high, share] = load < 0.5 ? [IDLE, HALF, load * 2] : [HALF, FULL, load * 2 - 1];
  return `rgb(${low.map((value, n) => Math.round(value + (high[n] - value) * share))})`;
}

function condition(outages) {
  const faults = outages.filter((outage) => !outage.planned);
  if (faults.some((fault) => fault.loss >= 1)) return "cut";
  if (faults.length) return "lossy";
  return outages.length ? "dark" : "up";
}

// The wires of a link, summed for each direction.
export function directions(link, moment) {
  const wires = link.wires.map((index) => moment.wire(index));
  return link.ends.map((src, side) => {
    const way = wires.filter((wire) => wire.src === src);
    const total = (name) => [name, sum(way.map((wire) => wire[name]))];
    const names = ["gbps", "capacity", "packets", "queued", "marked", "trimmed"];
    return { src, dst: link.ends[1 - side], ...Object.fromEntries(names.map(total)) };
  });
}

export class Panel {
  // `hooks.point` and `hooks.choose` take an item: a link, a node or the plane.
  // `hooks.zoom` takes this panel.
  constructor(picture, hooks) {
    Object.assign(this, picture, { hooks });
    this.rate = html("span", { class: "rate" });
    this.name = html("button", {}, this.plane === null ? "All planes" : `Plane ${this.plane}`);
    this.name.disabled = this.plane === null || !hooks.choose;
    this.name.onclick = () => hooks.choose({ type: "plane", plane: this.plane });
    this.canvas = svg("svg", { role: "group", "aria-label": this.name.textContent });
    this.canvas.onkeydown = (event) => this.onKey(event);
    const zoom = html("button", { class: "zoom", title: "Show this plane alone, or all again" }, "⤢");
    set(zoom, { "aria-label": zoom.title }).onclick = () => hooks.zoom(this);
    const heading = html("h3", {}, this.name, this.rate, zoom);
    this.element = html("div", { class: "panel" }, heading, this.canvas);
    this.items = [];
  }

  build(moment) {
    const focused = this.items.find((item) => item.element === document.activeElement);
    const { width, height } = this.canvas.getBoundingClientRect();
    this.height = height;
    const unit = rem();
    const roles = new Map(moment.fabric.nodes.map((node) => [node.name, node.role]));
    const points = this.points(width, height, unit);
    // Text grows with the room that a plane has, as when it is shown alone.
    const size = unit * Math.min(1.5, Math.max(1, height / unit / 17));
    const boxes = { switch: this.boxes("switch", roles, points, size) };
    boxes.nic = this.boxes("nic", roles, points, size);
    if (boxes.nic.font < 0.7 * unit) boxes.nic = this.boxes("nic", roles, points, size, "nic");

    const links = new Map();
    moment.fabric.wires.forEach((_, index) => {
      const { src, dst } = moment.wire(index);
      if (src === dst || !points.has(src) || !points.has(dst)) return;
      const key = JSON.stringify([src, dst].sort());
      if (!links.has(key)) links.set(key, { type: "link", key, ends: [src, dst], wires: [] });
      links.get(key).wires.push(index);
    });
    this.links = [...links.values()];
    const room = Math.sqrt((width * height) / links.size);
    this.stroke = Math.min(0.42 * size, Math.max(0.13 * unit, room / 9));
    for (const link of this.links) this.drawLink(link, points, boxes.switch);
    this.nodes = [...points].map(([name, point]) => {
      const wires = this.links.filter((link) => link.ends.includes(name)).flatMap((link) => link.wires);
      const node = { type: roles.get(name), key: name, name, wires };
      return this.drawNode(node, point, boxes[node.type], unit);
    });
    this.items = [...this.links, ...this.nodes];
    for (const item of this.items) this.connect(item);
    this.canvas.replaceChildren(...this.items.map((item) => item.element));
    const first = this.items.find((item) => item.key === focused?.key) ?? this.items[0];
    set(first.element, { tabindex: 0 });
    if (focused) first.element.focus();
  }

  // The nodes of one role are of one size, which shrinks until none overlaps another node.
  boxes(role, roles, points, size, prefix = `p${this.plane}-`) {
    const own = [...points].filter(([name]) => roles.get(name) === role);
    const label = (name) => (name.startsWith(prefix) ? name.slice(prefix.length) : name);
    const wide = 0.5 * size * (most(own.map(([name]) => label(name).length)) + 1.4);
    let fit = 1;
    for (const [name, [x, y]] of own) {
      for (const [other, [u, v]] of points) {
        const apart = Math.max(Math.abs(x - u) / wide, Math.abs(y - v) / (1.5 * size));
        if (other !== name) fit = Math.min(fit, 0.92 * apart);
      }
    }
    const high = size * Math.max(0.5, 1.45 * fit);
    return { label, wide: Math.max(3, wide * fit), high, font: 0.86 * size * fit };
  }

  points(width, height, unit) {
    const edge = Object.values(this.at).some(([x]) => x === 0 || x === 1) ? 3.4 * unit : 0;
    const top = Math.max((edge ? 1.6 : 0.9) * unit, height / 16);
    const place = ([x, y]) => [edge + x * (width - 2 * edge), top + (1 - y) * (height - 2 * top)];
    return new Map(Object.entries(this.at).map(([name, at]) => [name, place(at)]));
  }

  drawLink(link, points, box) {
    const [[x1, y1], [x2, y2]] = link.ends.map((end) => points.get(end));
    const length = Math.hypot(x2 - x1, y2 - y1) || 1;
    const [dx, dy] = [(x2 - x1) / length, (y2 - y1) / length];
    // A link that would run through another node, as round a torus, bows aside.
    const blocked = [...points].some(([name, [x, y]]) => {
      const along = (x - x1) * dx + (y - y1) * dy;
      const aside = Math.abs((x - x1) * dy - (y - y1) * dx);
      return !link.ends.includes(name) && along > 0 && along < length && aside < box.high / 6;
    });
    const bow = blocked ? box.high * 1.6 + Math.abs(dy) * box.wide * 0.7 + length / 10 : 0;
    const inward = Math.sign(dx) * (y1 + y2 > this.height ? 1 : -1) || 1;
    const [cx, cy] = [(x1 + x2) / 2 + dy * bow * inward, (y1 + y2) / 2 - dx * bow * inward];
    const d = `M${x1} ${y1}Q${cx} ${cy} ${x2} ${y2}`;
    const along = (t) =>
      `translate(${(1 - t) ** 2 * x1 + 2 * t * (1 - t) * cx + t * t * x2} ` +
      `${(1 - t) ** 2 * y1 + 2 * t * (1 - t) * cy + t * t * y2})`;
    const arm = this.stroke * 1.25;
    const cross = `M${-arm} ${-arm}L${arm} ${arm}M${-arm} ${arm}L${arm} ${-arm}`;
    link.line = svg("path", { class: "wire", d });
    link.queues = [0.28, 0.72].map((t) => svg("circle", { class: "queue", transform: along(t), r: 0 }));
    link.element = svg(
      "g",
      { "data-link": link.ends.join(" ") },
      svg("path", { class: "reach", d, "stroke-width": this.stroke * 3 }),
      link.line,
      // Off the middle, where links cross.
      svg("path", { class: "cross", d: cross, transform: along(0.33), "stroke-width": arm * 0.7 }),
      ...link.queues,
    );
  }

  drawNode(node, [x, y], { label, wide, high, font }, unit) {
    const corner = node.type === "nic" ? high / 2 : high / 6;
    node.element = svg(
      "g",
      { "data-node": node.name, transform: `translate(${x} ${y})` },
      svg("rect", { x: -wide / 2, y: -high / 2, width: wide, height: high, rx: corner }),
      font > 0.45 * unit ? svg("text", { "font-size": font }, label(node.name)) : "",
    );
    return node;
  }

  connect(item) {
    const { element } = item;
    const acts = this.hooks.choose && item.type !== "nic";
    set(element, { tabindex: -1, role: acts ? "button" : "img" });
    element.onpointerenter = element.onfocus = () => this.hooks.point(item);
    if (acts) element.onclick = () => this.hooks.choose(item);
  }

  // A plane is one stop for Tab, and the arrows move within it.
  onKey(event) {
    const at = this.items.findIndex((item) => item.element === event.target);
    if (event.key in ARROWS) {
      const next = this.items.at((at + ARROWS[event.key]) % this.items.length);
      set(event.target, { tabindex: -1 });
      set(next.element, { tabindex: 0 }).focus();
    } else if (event.key === "Enter" || event.key === " ") {
      event.target.onclick?.();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  show(moment) {
    const rate = this.plane === null ? sum(moment.planeGbps) : moment.planeGbps[this.plane];
    this.rate.textContent = `${number(rate ?? 0)} Gb/s`;
    let troubled = false;
    for (const link of this.links) {
      const ways = directions(link, moment);
      const load = most(ways.map((way) => (way.capacity ? way.gbps / way.capacity : 0)));
      const shown = Math.round(Math.min(1, load) * LOAD_STEPS) / LOAD_STEPS;
      const state = condition(moment.outagesOn(link.wires));
      troubled ||= state === "cut" || state === "lossy";
      set(link.element, {
        class: `link ${state}`,
        "data-load": load.toFixed(2),
        "aria-label": `link ${link.ends.join(" to ")}, ${state}`,
      });
      const width = this.stroke * (state === "up" ? 0.25 + 0.75 * shown : 0.6);
      set(link.line, { stroke: loadColour(shown), "stroke-width": width.toFixed(1) });
      ways.forEach(({ queued }, side) => {
        // One packet is no queue: it is waiting for the one on the wire.
        const r = queued > 1 ? this.stroke * Math.min(1.6, 0.5 + Math.log2(queued) / 7) : 0;
        set(link.queues[side], { r: r.toFixed(1) });
      });
    }
    for (const node of this.nodes) {
      const down = node.wires.every((wire) => condition(moment.outagesOn([wire])) === "cut");
      const state = down && node.type === "switch" ? "cut" : "up";
      set(node.element, {
        class: `node ${node.type} ${state}`,
        "aria-label": `${node.type} ${node.name}, ${state}`,
      });
    }
    this.element.classList.toggle("troubled", troubled);
  }
}
