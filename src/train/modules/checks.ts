import { arg, checkArguments } from '../../core/arguments.js';

export { expectArgument } from '../../core/arguments.js';

export function checkSizes(sizes: Readonly<Record<string, number>>, least: 0 | 1 = 0): void {
  checkArguments(sizes, least === 0 ? arg.count : arg.size);
}

export function checkFlags(flags: Readonly<Record<string, boolean>>): void {
  checkArguments(flags, arg.flag);
}
