import { ShardwiseError } from '../errors.js';

/** A part that is `absent` is optional, so that is no fault. */
export type Finding = readonly [verdict: 'ok' | 'absent' | 'FAULT', detail: string];
export type Row = readonly [part: string, ...Finding];

/** Examines the parts in turn. One that throws gets the verdict `failed`. */
export async function examined(
  parts: Record<string, () => Finding | Promise<Finding>>,
  failed: Finding[0] = 'FAULT',
): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [name, examine] of Object.entries(parts)) {
    try {
      rows.push([name, ...(await examine())]);
    } catch (error) {
      rows.push([name, failed, error instanceof ShardwiseError ? error.advice : String(error)]);
    }
  }
  return rows;
}
