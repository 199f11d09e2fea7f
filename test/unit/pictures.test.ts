import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { createRuntime, type Layout } from '../../src/index.js';

const sw = createRuntime({ seed: 0 });
const mesh = sw.mesh({ dp: 2, mp: 2 });
const zeros = (shape: number[], layout?: Layout) =>
  sw.tensor(new Float32Array(shape.reduce((a, b) => a * b, 1)), { shape, layout });

describe('sw.visualize', () => {
  it('draws each box with its indices and its rank', () => {
    expect(sw.visualize(zeros([5, 4], mesh.layout('mp', 'dp')))).toBe(
      [
        'float32[5, 4] (mp, dp) on {dp: 2, mp: 2}',
        '       0:2      2:4',
        '    ┌────────┬────────┐',
        '0:2 │ rank 0 │ rank 2 │',
        '    ├────────┼────────┤',
        '2:5 │ rank 1 │ rank 3 │',
        '    └────────┴────────┘',
      ].join('\n'),
    );
  });

  it('shows replicas, empty shards and pending terms', () => {
    expect(sw.visualize(zeros([1], mesh.layout('mp')))).toContain('│ ranks 0, 2 (empty) │ ranks 1, 3 │');
    expect(sw.visualize(zeros([], mesh.layout().withPartial('sum', 'dp')))).toMatch(/along dp each hold[^]*ranks 0-3/);
    expect(sw.visualize(zeros([2]))).toContain('│ every process │');
  });

  it('draws the sharded dims of a tensor with many, and a grid for each shard of a third', () => {
    const text = sw.visualize(zeros([2, 2, 3, 2, 3], sw.mesh({ a: 2, b: 2, c: 2 }).layout('c', 'a', null, 'b')));
    expect(text).toContain('dim 1 runs down, and dim 3 across');
    expect(text.split('dim 0 at 1:2')[1].match(/rank \d/g)).toEqual(['rank 1', 'rank 3', 'rank 5', 'rank 7']);
  });

  it('stays small on a large mesh', () => {
    const text = sw.visualize(zeros([12, 12, 12], sw.mesh({ a: 12, b: 12, c: 12 }).layout('a', 'b', 'c')));
    expect(text).toMatch(/\.\.\. +│ +rank 143 +│[^]*and 4 more grids$/);
    expect(text.split('\n').length).toBeLessThan(200);
  });

  it('gives SVG boxes in proportion, with names escaped, and does not communicate', () => {
    const layout = sw.mesh({ '<b>&': 2 }).layout('<b>&').withCuts(0, [0, 1, 4]);
    const x = zeros([4], layout);
    const { result: svg, collectives } = sw.trace(() => sw.visualize(x, { format: 'svg' }));
    expect([...svg.matchAll(/<rect x=.* width="(\d+)"/g)].map(([, width]) => width)).toEqual(['120', '360']);
    expect(svg).toContain('{&lt;b&gt;&amp;: 2}');
    expect(svg).not.toContain('<b>');
    expect(collectives).toEqual([]);
  });

  it('refuses other arguments', () => {
    expect(() => sw.visualize(mesh as never)).toThrow('visualize: the argument is Mesh');
    expect(() => sw.visualize(zeros([1]), { format: 'png' as never })).toThrow("Use 'text' or 'svg'");
  });
});

describe('sw.chromeTrace', () => {
  it('has every phase on the track of every rank, in microseconds', () => {
    const [a, b] = [zeros([4, 6], mesh.layout('dp')), zeros([4, 6], mesh.layout(null, 'dp'))];
    const trace = sw.trace(() => a.add(b));
    const events = JSON.parse(sw.chromeTrace(trace)).traceEvents;
    for (const rank of [0, 1, 2, 3]) {
      const [name, ...spans] = events.filter(({ tid }) => tid === rank);
      expect(name).toMatchObject({ ph: 'M', args: { name: `rank ${rank}` } });
      expect(new Set(spans.map(({ cat }) => cat))).toEqual(new Set(['infer', 'redistribute', 'collective', 'compute']));
      expect(spans[0]).toMatchObject({ ph: 'X', ts: 0, dur: 1000 * trace.spans[0].duration });
      expect(spans.find(({ cat }) => cat === 'collective')).toMatchObject({
        name: 'add: allToAll',
        args: { bytes: 96 },
      });
    }
  });

  it('takes an empty trace, and nothing but a trace', () => {
    expect(JSON.parse(sw.chromeTrace(sw.trace(() => {}))).traceEvents).toHaveLength(1);
    expect(() => sw.chromeTrace(undefined as never)).toThrow('Pass what sw.trace returned');
  });
});

describe('console.log', () => {
  it('shows meshes, layouts and runtimes in a line', () => {
    expect(inspect(mesh)).toBe('Mesh {dp: 2, mp: 2}');
    expect(inspect(mesh.layout(null, ['mp', 'dp']))).toBe('Layout (null, [mp, dp]) on {dp: 2, mp: 2}');
    expect(inspect(sw)).toBe('Runtime embedded, 1 process');
  });

  it('shows what each rank holds of a tensor', () => {
    const x = sw.tensor([1, 2.5, 3], { layout: sw.mesh({ dp: 2 }).layout('dp') });
    expect(inspect(x)).toBe('Tensor float32[3] (dp) on {dp: 2}\n  rank 0 [0:1] [1]\n  rank 1 [1:3] [2.5, 3]');
  });

  it('shows replicas once, the terms of a pending sum, and whether it needs a gradient', () => {
    const x = sw.tensor([1, 2, 4], { layout: mesh.layout('mp'), requiresGrad: true });
    expect(inspect(x)).toBe(
      'Tensor float32[3] (mp) on {dp: 2, mp: 2}, requiresGrad\n  ranks 0, 2 [0:1] [1]\n  ranks 1, 3 [1:3] [2, 4]',
    );
    expect(inspect(x.sum())).toMatch(/partial sum over mp.*\n {2}ranks 0, 2: 1\n {2}ranks 1, 3: 6$/);
    expect(inspect(zeros([10], sw.mesh({ a: 10, b: 3 }).layout('a')))).toMatch(/ranks 21-23 .*\n.*and 2 more shards$/);
  });
});
