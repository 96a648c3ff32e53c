// The distributions of several groups' durations, on one logarithmic axis so that they compare.

/** @import { Group } from './types.js' */
import { h, percent } from './dom.js';
import { counted, duration } from './format.js';
import { bars } from './plot.js';

const MAX_LABELS = 4;

/** The upper ends of the API's bins: 0, 1, 2, 5, 10, 20 and so on. */
const BOUNDS = [
  0,
  ...[...Array(19).keys()].flatMap((n) => [1, 2, 5].map((m) => Number(`${m}e${n}`))),
];

export class Histograms {
  #bounds;

  /** @param {Group[]} groups */
  constructor(groups) {
    const used = new Set(groups.flatMap((group) => group.histogram.map(({ le }) => Number(le))));
    const [least, most] = [Math.min(...used), Math.max(...used)];
    this.#bounds = BOUNDS.filter((bound) => least <= bound && bound <= most);
  }

  /** Each label stands at the upper end of its bin. */
  axis() {
    const { length } = this.#bounds;
    const stride = length <= MAX_LABELS ? 1 : 3 * Math.ceil(length / MAX_LABELS / 3);
    const labels = this.#bounds.flatMap((bound, index) => {
      if ((BOUNDS.indexOf(bound) - 1) % stride !== 0) return [];
      const label = h('span', {}, duration(bound));
      label.style.left = percent((index + 1) / length);
      return [label];
    });
    return h('div', 'histogram-axis', ...labels);
  }

  /** @param {Group} group */
  draw({ histogram }) {
    const counts = new Map(histogram.map(({ le, count }) => [Number(le), count]));
    const title = histogram
      .filter(({ count }) => count > 0)
      .map(({ le, count }) => `up to ${duration(le)}: ${counted(count, 'slice')}`)
      .join('\n');
    const values = this.#bounds.map((bound) => counts.get(bound) ?? 0);
    return h('div', { className: 'histogram', role: 'img', title }, bars(values, 0.15));
  }
}
