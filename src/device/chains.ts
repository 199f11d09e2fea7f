/** The order in which products add their terms, as in `native/shared/chains.h`. */

/**
 * Whether a product takes short chains: where PyTorch's does, whose error ours must stay near. The lengths are global,
 * so that every rank takes the standalone order.
 */
export function isThin(rows: number, columns: number): boolean {
  return rows < 4 || columns < 12;
}

/** How many terms make a chain, and how many a group. */
export function chainsFor(thin: boolean): { readonly chain: number; readonly group: number } {
  return thin ? { chain: 16, group: 256 } : { chain: 128, group: 8192 };
}
