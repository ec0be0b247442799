// The planes side by side, and the counters of whatever is pointed at.
import { byId, html, number, sum } from "dom.js";
import { Panel, directions } from "panel.js";

const HINT = "Point at a link or a switch for its counters. Keys: Tab to a plane, then the arrows.";

const counts = (of) =>
  `${number(of.gbps)} Gb/s, ${number(of.packets)} packets, ${number(of.queued)} queued, ` +
  `${number(of.marked)} marked, ${number(of.trimmed)} trimmed`;

export class FabricView {
  constructor(fabric, choose) {
    this.root = byId("fabric");
    const point = (item) => {
      this.pointed = item;
      this.inspect();
    };
    const hooks = { point, choose, zoom: (panel) => this.zoom(panel) };
    this.panels = (fabric.panels ?? []).map((picture) => new Panel(picture, hooks));
    this.root.replaceChildren(...this.panels.map((panel) => panel.element));
    const count = this.panels.length;
    const columns = count <= 3 ? count : Math.ceil(count / (count > 10 ? 3 : 2));
    this.root.style.setProperty("--columns", columns);
    byId("stage").classList.toggle("undrawn", !count);
  }

  zoom(panel) {
    this.alone = this.alone ? null : panel;
    this.root.classList.toggle("zoomed", Boolean(this.alone));
    panel.element.classList.toggle("alone", Boolean(this.alone));
    this.shape = null;
    this.show(this.moment);
  }

  show(moment) {
    if (!this.panels.length) return;
    this.moment = moment;
    const shape = JSON.stringify([this.root.clientWidth, this.root.clientHeight, moment.wires.rewired]);
    for (const panel of this.alone ? [this.alone] : this.panels) {
      if (shape !== this.shape) panel.build(moment);
      panel.show(moment);
    }
    this.shape = shape;
    this.inspect();
  }

  inspect() {
    const { pointed: item, moment } = this;
    const line = (name, of) => html("span", {}, html("b", {}, name), ` ${counts(of)}`);
    let lines = [HINT];
    if (item?.type === "link") {
      lines = directions(item, moment).map((way) => line(`${way.src} → ${way.dst}`, way));
    } else if (item) {
      const out = item.wires.map((wire) => moment.wire(wire)).filter((wire) => wire.src === item.name);
      const names = ["gbps", "packets", "queued", "marked", "trimmed"];
      const totals = names.map((name) => [name, sum(out.map((wire) => wire[name]))]);
      lines = [line(`Out of ${item.name}`, Object.fromEntries(totals))];
    }
    byId("inspector").replaceChildren(...lines);
  }
}
