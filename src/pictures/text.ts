import type { Picture } from './picture.js';

function centred(text: string, width: number): string {
  return text.padStart((width + text.length) >> 1).padEnd(width);
}

/** A picture in box-drawing characters. */
export function drawText({ heading, rows, columns, panels, footer }: Picture): string {
  const margin = Math.max(...rows.map(({ label }) => label.length && label.length + 1));
  const widths = columns.map(
    ({ label }, c) =>
      2 + Math.max(label.length, ...panels.flatMap(({ cells }) => cells.map((row) => row[c].label.length))),
  );
  const line = (label: string, [left, middle, right]: string, parts: readonly string[]): string =>
    `${label && `${label} `}`.padStart(margin) + left + parts.join(middle) + right;
  const rule = (joints: string): string =>
    line(
      '',
      joints,
      widths.map((width) => '─'.repeat(width)),
    );
  const fitted = (items: readonly { label: string }[]): string[] =>
    items.map(({ label }, c) => centred(label, widths[c]));

  const grids = panels.flatMap(({ title, cells }) => [
    title,
    line('', '   ', fitted(columns)).trimEnd(),
    ...cells.flatMap((row, r) => [rule(r === 0 ? '┌┬┐' : '├┼┤'), line(rows[r].label, '│││', fitted(row))]),
    rule('└┴┘'),
  ]);
  return [...heading, ...grids, footer].filter(Boolean).join('\n');
}
