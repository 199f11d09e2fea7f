/** The checks that the modules' constructors share. */
import { ShardwiseError, show } from '../../errors.js';

export function expectArgument(name: string, value: unknown, valid: boolean, advice: string): void {
  if (!valid) throw new ShardwiseError('INVALID_ARGUMENT', `${name} is ${show(value)}. ${advice}.`);
}

export function checkSizes(sizes: Readonly<Record<string, number>>, least: number = 0): void {
  for (const [name, size] of Object.entries(sizes))
    expectArgument(name, size, Number.isSafeInteger(size) && size >= least, `Pass a whole number, ${least} or more`);
}

export function checkFlags(flags: Readonly<Record<string, boolean>>): void {
  for (const [name, flag] of Object.entries(flags))
    expectArgument(name, flag, typeof flag === 'boolean', 'Pass true or false');
}

export function checkProbability(name: string, p: number): void {
  expectArgument(name, p, typeof p === 'number' && p >= 0 && p <= 1, 'Pass a probability from 0 to 1');
}

export function checkNonNegative(name: string, value: number): void {
  expectArgument(name, value, Number.isFinite(value) && value >= 0, 'Pass a finite number, 0 or more');
}
