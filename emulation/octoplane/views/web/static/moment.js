// The fabric at one frame. Rates are over the time since the frame before.
import { gbps } from "dom.js";

export class Moment {
  // Outages and events count up to `until`, which on a live page is past the last sample.
  constructor(fabric, view, index, until = view.history[index].t) {
    const earlier = Math.max(0, index - 1);
    const frame = (at) => view.frames[at - view.history.length + view.frames.length];
    this.fabric = fabric;
    this.until = until;
    this.totals = view.history[index];
    this.wires = frame(index).wires;
    this.grids = frame(index).grids.map((grid) => ({ ...grid, evs: view.evLists[grid.evs] }));
    this.before = frame(earlier).wires;
    this.us = this.totals.t - view.history[earlier].t;
    this.planeGbps = this.totals.planes.map((bytes, plane) =>
      gbps(bytes - view.history[earlier].planes[plane], this.us),
    );
    this.outages = view.outages.filter(
      (outage) => outage.from <= until && (outage.until === null || outage.until > until),
    );
    this.faults = this.outages.filter((outage) => !outage.planned);
    this.struck = new Map();
    for (const outage of this.outages) {
      for (const wire of outage.wires) {
        this.struck.set(wire, [...(this.struck.get(wire) ?? []), outage]);
      }
    }
  }

  wire(index) {
    const [src, , dst, , capacity] = this.fabric.wires[index];
    return {
      src,
      dst: this.wires.rewired[index] ?? dst,
      capacity,
      gbps: gbps(this.wires.bytes[index] - this.before.bytes[index], this.us),
      packets: this.wires.packets[index],
      queued: this.wires.queued[index] ?? 0,
      marked: this.wires.marked[index] ?? 0,
      trimmed: this.wires.trimmed[index] ?? 0,
    };
  }

  outagesOn(wires) {
    return [...new Set(wires.flatMap((wire) => this.struck.get(wire) ?? []))];
  }
}
