import { ShardwiseError } from '../../errors.js';
import { reading, type InputFile, type Open } from './files.js';
import type { Processes } from './processes.js';

const MOST_ATTEMPTS = 1000;

/**
 * Reads files that another job may be saving, so that all processes get one version of them. `prepare` runs in each
 * process and opens what `read` needs, beginning with the file that a save replaces to take effect. If that was replaced
 * before all had opened theirs, or before a failure, they start again. Collective.
 */
export function readingOneVersion<Prepared, Result>(
  processes: Processes,
  prepare: (open: Open) => Prepared,
  read: (prepared: Prepared) => Result,
): Result {
  let first: InputFile | undefined;
  const wasReplaced = (): boolean => processes.gather(first?.isReplaced() ?? false).includes(true);
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    first = undefined;
    const outcome = reading((open) => {
      const noting: Open = (path) => {
        const file = open(path);
        first ??= file;
        return file;
      };
      try {
        const prepared = processes.each(() => prepare(noting));
        return wasReplaced() ? undefined : { result: read(prepared) };
      } catch (error) {
        // On NFS, even an open file is lost when another host removes it.
        const isOfFiles = error instanceof ShardwiseError && (error.code === 'IO' || error.code === 'BAD_FILE');
        if (!isOfFiles || !wasReplaced()) throw error;
      }
    });
    if (outcome) return outcome.result;
  }
  throw new ShardwiseError(
    'IO',
    `${first?.path} was replaced ${MOST_ATTEMPTS} times while it was being opened. Save it less often.`,
  );
}
