/** A file as a data set of windows of bytes. Only the windows that are asked for are read. */
import { closeSync, openSync, readSync, statSync } from 'node:fs';

export class TextFile {
  /** The number of windows. */
  readonly size: number;

  constructor(
    private readonly path: string,
    private readonly sequence: number,
  ) {
    const stats = statSync(path);
    this.size = stats.isFile() ? Math.floor((stats.size - 1) / sequence) : 0;
    if (this.size < 1)
      throw new RangeError(
        `${path} is no file of ${sequence + 1} bytes or more. Pass a longer text, or lower --sequence.`,
      );
  }

  /** Each window has one byte more than a sequence, which is the last one's target. */
  read(windows: readonly number[]): number[][] {
    const file = openSync(this.path, 'r');
    try {
      return windows.map((window) => {
        const bytes = new Uint8Array(this.sequence + 1);
        return [...bytes.subarray(0, readSync(file, bytes, 0, bytes.length, window * this.sequence))];
      });
    } finally {
      closeSync(file);
    }
  }
}
