import { cutsFromLengths } from '../layout/cuts.js';
import type { Band, Picture } from './picture.js';
import { escapeXml } from './xml.js';

const CHARACTER = 7.5;
const LINE = 20;
const PADDING = 12;
const [GRID_WIDTH, GRID_HEIGHT] = [480, 240];
const COLOURS = ['#a6cee3', '#b2df8a', '#fdbf6f', '#cab2d6', '#fb9a99', '#ffff99', '#8dd3c7'];

/** Edges in proportion to the bands' lengths, except that each band has room for its label. */
function edgesOf(bands: readonly Band[], extent: number, least: (band: number) => number): readonly number[] {
  const total = bands.reduce((sum, { length }) => sum + length, 0) || 1;
  return cutsFromLengths(bands.map(({ length }, i) => Math.ceil(Math.max(least(i), (extent * length) / total))));
}

function text(x: number, y: number, anchor: string, content: string): string {
  return content && `<text x="${x}" y="${y}" text-anchor="${anchor}">${escapeXml(content)}</text>`;
}

/** A picture as an SVG document. */
export function drawSvg({ heading, rows, columns, panels, footer = '' }: Picture): string {
  const widthOf = (labels: readonly string[]): number => CHARACTER * Math.max(...labels.map(({ length }) => length));
  const labelsOf = (c: number): string[] => panels.flatMap(({ cells }) => cells.map((row) => row[c].label));
  const left = Math.ceil(2 * PADDING + widthOf(rows.map(({ label }) => label)));
  const xs = edgesOf(columns, GRID_WIDTH, (c) => PADDING + widthOf([columns[c].label, ...labelsOf(c)]));
  const ys = edgesOf(rows, rows[0].label ? GRID_HEIGHT : 2 * LINE, () => LINE + PADDING);
  const middle = (edges: readonly number[], i: number): number => (edges[i] + edges[i + 1]) / 2;

  const parts: string[] = [];
  let y = 0;
  const write = (line: string): void => void (line && parts.push(text(PADDING, (y += LINE), 'start', line)));
  heading.forEach(write);
  for (const { title, cells } of panels) {
    write(title);
    parts.push(...columns.map(({ label }, c) => text(left + middle(xs, c), y + LINE, 'middle', label)));
    y += LINE + PADDING / 2;
    cells.forEach((row, r) => {
      const baseline = y + middle(ys, r) + 4;
      parts.push(text(left - PADDING, baseline, 'end', rows[r].label));
      row.forEach(({ label, rank }, c) => {
        const box = `x="${left + xs[c]}" y="${y + ys[r]}" width="${xs[c + 1] - xs[c]}" height="${ys[r + 1] - ys[r]}"`;
        const fill = rank === undefined ? 'none' : COLOURS[rank % COLOURS.length];
        parts.push(
          `<rect ${box} fill="${fill}" stroke="#333"/>`,
          text(left + middle(xs, c), baseline, 'middle', label),
        );
      });
    });
    y += ys[rows.length];
  }
  write(footer);

  const captions = [...heading, ...panels.map(({ title }) => title)];
  const [width, height] = [
    Math.ceil(PADDING + Math.max(left + xs[columns.length], PADDING + widthOf(captions))),
    y + PADDING,
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="monospace" font-size="12">`,
    `<title>${escapeXml(heading[0])}</title>`,
    '<rect width="100%" height="100%" fill="white"/>',
    ...parts.filter(Boolean),
    '</svg>\n',
  ].join('\n');
}
