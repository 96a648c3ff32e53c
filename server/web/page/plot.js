// Small plots in SVG, which stretch to their boxes and take their colours from the style sheet.

const SVG = 'http://www.w3.org/2000/svg';
const HEIGHT = 100;
/** So that a single event beside a million is still seen. */
const LEAST_HEIGHT = 4;

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * @param {number} width
 * @param {string} outline
 * @param {string} kind
 */
function plot(width, outline, kind) {
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('viewBox', `0 0 ${width} ${HEIGHT}`);
  svg.setAttribute('preserveAspectRatio', 'none');
  svg.classList.add('plot', kind);
  svg.ariaHidden = 'true';
  svg.appendChild(document.createElementNS(SVG, 'path')).setAttribute('d', outline);
  return svg;
}

/**
 * A bar for each value. The largest fills the height.
 * @param {number[]} values
 * @param {number} gap The share of a bar's room that stays empty.
 */
export function bars(values, gap = 0) {
  const peak = Math.max(...values);
  const outlines = values.map((value, index) => {
    const height = Math.max((HEIGHT * value) / peak, LEAST_HEIGHT).toFixed(1);
    return value > 0 ? `M${index + gap / 2} ${HEIGHT}v-${height}h${1 - gap}v${height}z` : '';
  });
  return plot(values.length, outlines.join(''), 'bars');
}

/**
 * A value that holds until the next.
 * @param {{x: number, y: number}[]} points From 0 to 1, upwards.
 */
export function steps(points) {
  const moves = points.map(({ x, y }, index) =>
    index === 0 ? `M${x} ${HEIGHT * (1 - y)}` : `H${x}V${HEIGHT * (1 - y)}`,
  );
  return plot(1, `${moves.join('')}H1`, 'steps');
}

/**
 * The class of one of the style sheet's colours for series.
 * @param {number} index
 */
export const hue = (index) => `hue-${index % 8}`;
