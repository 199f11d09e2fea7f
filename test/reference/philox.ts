/** Philox4x32-10 in bigints, as its paper states it. */

const LOW = 0xffffffffn;

export interface Stream {
  readonly seed: bigint;
  readonly offset: bigint;
}

export function philox(counter: readonly bigint[], key: readonly bigint[]): bigint[] {
  let [c0, c1, c2, c3] = counter;
  let [k0, k1] = key;
  for (let round = 0; round < 10; round++) {
    const [p0, p1] = [0xd2511f53n * c0, 0xcd9e8d57n * c2];
    [c0, c1, c2, c3] = [(p1 >> 32n) ^ c1 ^ k0, p1 & LOW, (p0 >> 32n) ^ c3 ^ k1, p0 & LOW];
    [k0, k1] = [(k0 + 0x9e3779b9n) & LOW, (k1 + 0xbb67ae85n) & LOW];
  }
  return [c0, c1, c2, c3];
}

/** Word `i` after the stream's offset. `layer` is the upper half of the counter, where second tries come from. */
export function word({ seed, offset }: Stream, i: number, layer = 0): bigint {
  const at = offset + BigInt(i);
  const [block, key] = [at / 4n, BigInt.asUintN(64, seed)];
  return philox([block & LOW, block >> 32n, BigInt(layer), 0n], [key & LOW, key >> 32n])[Number(at % 4n)];
}

/** Words 2i and 2i + 1, the first being the low half. */
export function wideWord(stream: Stream, i: number, layer = 0): bigint {
  return word(stream, 2 * i, layer) | (word(stream, 2 * i + 1, layer) << 32n);
}
