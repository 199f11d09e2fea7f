/** Where a command writes. Results go to `out`; progress and complaints go to `err`. */
export interface Terminal {
  out(text: string): void;
  err(text: string): void;
  /** Whether a person is watching `err`, so that a line may be drawn over. */
  readonly interactive: boolean;
}

export const EXIT = { ok: 0, fault: 1, usage: 2 } as const;

/** Lines of left-aligned columns. */
export function table(rows: readonly (readonly string[])[], indent: string = ''): string {
  const widths = rows[0]?.map((_, c) => Math.max(...rows.map((row) => row[c].length)));
  return rows
    .map((row) => `${(indent + row.map((cell, c) => cell.padEnd(widths[c])).join('  ')).trimEnd()}\n`)
    .join('');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A command line that a POSIX shell reads back as these words. */
export function shellLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}
