import * as z from 'zod';
import { DTYPES } from '../dtype.js';

const int = z.int({ error: 'Pass a whole number' });
const ints = z.array(int, { error: 'Pass a list of whole numbers' });
const length = int.min(0, { error: 'Pass a whole number, 0 or more' });

/**
 * Schemas for the usual attributes. They are zod's, so they chain.
 * @example attrs: { dim: attr.int.default(-1), dtype: attr.dtype.optional() }
 */
export const attr = {
  int,
  ints,
  /** A whole number, 0 or more. */
  length,
  shape: z.array(length, { error: 'Pass a list of lengths' }),
  /** One dim or several. */
  dims: z.union([int, ints], { error: 'Pass a dim or a list of dims' }),
  /** A finite number. */
  number: z.number({ error: 'Pass a finite number' }),
  bool: z.boolean({ error: 'Pass true or false' }),
  dtype: z.enum(DTYPES, { error: `Use one of ${DTYPES.join(', ')}` }),
  /** One of some words. */
  oneOf: <const Word extends string>(...words: Word[]): z.ZodEnum<{ [W in Word]: W }> =>
    z.enum(words, { error: `Use one of ${words.join(', ')}` }),
} as const;
