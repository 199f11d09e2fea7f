/** Counts the bytes of one rank, or of all that share some hardware. */
export class Account {
  live: number = 0;
  peak: number = 0;

  /** What is counted here is counted in `total` too. */
  constructor(readonly total?: Account) {}

  add(bytes: number): void {
    this.live += bytes;
    if (this.live > this.peak) this.peak = this.live;
    this.total?.add(bytes);
  }

  resetPeak(): void {
    this.peak = this.live;
    this.total?.resetPeak();
  }
}
