/** One workload's figures: `seconds` and perhaps those of the peer and of a limit, or one in another unit. */
export type Row = Record<string, number>;

const LIMITS: Record<string, string> = {
  memcpySeconds: 'memcpy',
  peakFmaSeconds: 'peak FMA',
  bareMpiSeconds: 'bare MPI',
};

const threeDigits = (value: number): string =>
  Number(value.toPrecision(3)).toLocaleString('en', { maximumFractionDigits: 6 });

function duration(seconds: number): string {
  const [unit, scale] = seconds >= 1 ? ['s', 1] : seconds >= 1e-3 ? ['ms', 1e3] : ['µs', 1e6];
  return `${threeDigits(seconds * scale)} ${unit}`;
}

function cells({ seconds, peerSeconds, ...others }: Row): string[] {
  if (seconds === undefined) return Object.entries(others).map(([unit, value]) => `${threeDigits(value)} ${unit}`);
  const peer = peerSeconds === undefined ? ['', ''] : [duration(peerSeconds), (peerSeconds / seconds).toFixed(2)];
  const shares = Object.entries(others).map(
    ([key, limit]) => `${Math.round((100 * limit) / seconds)}% of ${LIMITS[key]}`,
  );
  return [duration(seconds), ...peer, ...shares];
}

/** The ratio is the peer's time over ours, so above 1 is a win. */
export function table(rows: Readonly<Record<string, Row>>): string {
  const lines = [
    ['workload', 'shardwise', 'peer', 'ratio', 'speed'],
    ...Object.entries(rows).map(([name, row]) => [name, ...cells(row)]),
  ];
  const widths = lines[0].map((_, c) => Math.max(...lines.map((line) => line[c]?.length ?? 0)));
  return lines
    .map((line) =>
      line
        .map((cell, c) => (c === 0 ? cell.padEnd(widths[c]) : cell.padStart(widths[c])))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
