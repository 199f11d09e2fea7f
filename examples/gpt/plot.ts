const [WIDTH, HEIGHT, MARGIN] = [640, 360, 48];

/** Round numbers from 0 that reach `most` in about five strides. */
function ticksTo(most: number): number[] {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const stride = Math.max(1, power * [1, 2, 5, 10].find((factor) => 5 * power * factor >= most)!);
  return Array.from({ length: Math.ceil(most / stride) + 1 }, (_, i) => i * stride);
}

/** The loss over the steps, as an SVG picture. Steps whose loss is not finite are left out. */
export function plotLosses(losses: readonly number[]): string {
  const points = losses.map((loss, i) => [i + 1, loss]).filter(([, loss]) => Number.isFinite(loss));
  const [steps, levels] = [
    ticksTo(Math.max(losses.length, 1)),
    ticksTo(points.reduce((most, [, loss]) => Math.max(most, loss), 1)),
  ];
  const x = (step: number): string => (MARGIN + (step / steps.at(-1)!) * (WIDTH - 2 * MARGIN)).toFixed(1);
  const y = (loss: number): string => (HEIGHT - MARGIN - (loss / levels.at(-1)!) * (HEIGHT - 2 * MARGIN)).toFixed(1);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="12" text-anchor="middle">`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="white"/>`,
    `<text x="${WIDTH / 2}" y="${MARGIN / 2}" font-size="14">Training loss, in nats per byte</text>`,
    ...levels.flatMap((level) => [
      `<path d="M${MARGIN} ${y(level)}H${WIDTH - MARGIN}" stroke="#ddd"/>`,
      `<text x="${MARGIN - 8}" y="${y(level)}" dy="4" text-anchor="end">${level}</text>`,
    ]),
    ...steps.map((step) => `<text x="${x(step)}" y="${HEIGHT - MARGIN + 18}">${step}</text>`),
    `<text x="${WIDTH / 2}" y="${HEIGHT - 10}">step</text>`,
    `<polyline points="${points.map(([step, loss]) => `${x(step)},${y(loss)}`).join(' ')}" fill="none" stroke="#1f5fa8" stroke-width="1.5"/>`,
    '</svg>\n',
  ].join('\n');
}
