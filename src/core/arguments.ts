/** Checks the arguments of public functions against zod schemas, whose messages are the advice of the error. */
import * as z from 'zod';
import { checkListLength, ShardwiseError, show } from '../errors.js';

const wholeFrom = (least: number): z.ZodInt => z.int({ error: `Pass a whole number, ${least} or more` }).min(least);

/** Schemas for the usual arguments. */
export const arg = {
  flag: z.boolean({ error: 'Pass true or false' }),
  int: z.int({ error: 'Pass a whole number' }),
  count: wholeFrom(0),
  size: wholeFrom(1),
  finite: z.number({ error: 'Pass a finite number' }),
  amount: z.number({ error: 'Pass a finite number, 0 or more' }).min(0),
  probability: z.number({ error: 'Pass a probability from 0 to 1' }).min(0).max(1),
  function: <Signature>(advice: string = 'Pass a function'): z.ZodType<Signature> =>
    z.custom<Signature>((value) => typeof value === 'function', advice),
  /** Left to the function that it is handed to. */
  passed: <Value>(): z.ZodOptional<z.ZodType<Value>> => z.custom<Value>().optional(),
} as const;

/** An object with these options and no others. */
export function optionsOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const names = Object.keys(shape).join(', ');
  return z.strictObject(shape, {
    error: ({ code }) => (code === 'unrecognized_keys' ? `Use ${names}` : `Pass an object with ${names}`),
  });
}

function refusal(name: string, value: unknown, advice: string): ShardwiseError {
  return new ShardwiseError('INVALID_ARGUMENT', `${name} is ${show(value)}. ${advice}.`);
}

/** For a condition that no schema states, such as one between two arguments. */
export function expectArgument(name: string, value: unknown, valid: boolean, advice: string): void {
  if (!valid) throw refusal(name, value, advice);
}

/** `nameOf` turns a path such as `.betas[1]` into what the message calls that part. */
function parse<Value>(value: unknown, schema: z.ZodType<Value>, nameOf: (path: string) => string): Value {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  // A mistyped name explains a missing option.
  const issue = error.issues.find(({ code }) => code === 'unrecognized_keys') ?? error.issues[0];
  const path = issue.path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
  if (issue.code === 'unrecognized_keys') {
    const place = path && ` in ${nameOf(path)}`;
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      `there is no option ${show(issue.keys[0])}${place}. ${issue.message}.`,
    );
  }
  const part = issue.path.reduce<unknown>((holder, key) => Reflect.get(holder as object, key), value);
  throw refusal(nameOf(path), part, issue.message);
}

export function parseArgument<Value>(name: string, value: unknown, schema: z.ZodType<Value>): Value {
  if (Array.isArray(value)) checkListLength(name, value);
  return parse(value, schema, (path) => name + path);
}

/** Holds several arguments to one schema. */
export function checkArguments(values: Readonly<Record<string, unknown>>, schema: z.ZodType): void {
  for (const [name, value] of Object.entries(values)) parseArgument(name, value, schema);
}

/** The options with their defaults. */
export function parseOptions<Options>(options: unknown, schema: z.ZodType<Options>): Options {
  if (typeof options === 'object' && options !== null && !ArrayBuffer.isView(options))
    for (const [name, value] of Object.entries(options)) if (Array.isArray(value)) checkListLength(name, value);
  return parse(options, schema, (path) => path.slice(1) || 'options');
}
