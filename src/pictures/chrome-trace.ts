/** Spans in the Trace Event Format, which chrome://tracing and Perfetto open. */
import type { Span, Trace } from '../core/tracer.js';
import { ShardwiseError, show } from '../errors.js';

/** One process's spans, and when its clock started, in milliseconds since 1970. */
interface Timeline {
  readonly origin: number;
  readonly spans: readonly Span[];
}

function isSpan(span: Span | undefined): boolean {
  const { collective, ranks, start, duration, op, phase } = span ?? {};
  const allOf = (type: string, items: unknown): boolean =>
    Array.isArray(items) && items.findIndex((item) => typeof item !== type) < 0;
  return (
    allOf('number', ranks) &&
    allOf('number', [start, duration, collective?.bytes ?? 0]) &&
    allOf('string', [op, phase]) &&
    (collective === undefined ||
      (allOf('string', collective?.axes) && allOf('string', [collective.kind, collective.op])))
  );
}

/** One track per rank, under the process that holds it. Time counts from the first span. */
export function chromeTrace(trace: Trace, tellProcesses: (text: string) => string[]): string {
  if (!Array.isArray(trace?.spans) || trace.spans.findIndex((span) => !isSpan(span)) >= 0)
    throw new ShardwiseError('INVALID_ARGUMENT', `trace is ${show(trace)}. Pass what sw.trace returned.`);
  const own: Timeline = { origin: performance.timeOrigin, spans: trace.spans };
  const timelines = tellProcesses(JSON.stringify(own)).map((text) => JSON.parse(text) as Timeline);
  // Offsets are taken first, since a time since 1970 has too few digits left for microseconds.
  const offsets = timelines.map(({ origin }) => origin - timelines[0].origin);
  const first = Math.min(
    ...timelines.map(({ spans }, pid) =>
      spans.reduce((least, { start }) => Math.min(least, offsets[pid] + start), Infinity),
    ),
  );
  const traceEvents = timelines.flatMap(({ spans }, pid) => [
    { ph: 'M', name: 'process_name', pid, args: { name: `process ${pid}` } },
    ...[...new Set(spans.flatMap(({ ranks }) => ranks))].map((tid) => ({
      ph: 'M',
      name: 'thread_name',
      pid,
      tid,
      args: { name: `rank ${tid}` },
    })),
    ...spans.flatMap(({ phase, op, ranks, start, duration, collective }) =>
      ranks.map((tid) => ({
        ph: 'X',
        name: `${op}: ${collective?.kind ?? phase}`,
        cat: phase,
        pid,
        tid,
        ts: 1000 * (offsets[pid] + start - first),
        dur: 1000 * duration,
        args: { op, kind: collective?.kind, axes: collective?.axes, bytes: collective?.bytes },
      })),
    ),
  ]);
  return JSON.stringify({ traceEvents, displayTimeUnit: 'ms' });
}
