/** What a manifest's entries may say. Each schema's message is the remedy for a value that it refuses. */
import * as z from 'zod';
import { suggest } from '../core/suggest.js';
import { DTYPES } from '../dtype.js';
import { isPlainObject, show } from '../errors.js';
import type { Path, YamlFile } from './yaml-file.js';

const NAMED_RULES = ['elementwise', 'reduction'];

const text = (error: string): z.ZodString => z.string({ error }).trim().min(1, { error });
const words = (error: string): z.ZodArray<z.ZodString> => z.array(text(error), { error });
const flag = z.boolean({ error: 'Write true or false' });
const number = z.number({ error: 'Write a number' });

/** A mapping with these keys and no others. */
function mapping<Shape extends z.ZodRawShape>(shape: Shape, remedy: string): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? `${suggest(issue.keys[0], known)} Use ${known.join(', ')}` : remedy,
  });
}

const source = {
  module: text('Give the path of a module, relative to the manifest'),
  export: text("Give the name of one of the module's exports").optional(),
};
const reference = mapping(source, 'Name a function, as in { module: ./kernels.ts, export: hypot }');
const common = { name: text("Give the op's name, as in name: hypot"), override: flag.optional() };

const attribute = mapping(
  {
    type: z.enum(['number', 'int', 'bool'], { error: 'Use number, int or bool' }),
    default: z.union([number, flag], { error: 'Write a number, true or false' }).optional(),
    min: number.optional(),
    max: number.optional(),
  },
  'Describe the attribute, as in { type: number, default: 1 }',
);

const moduleEntry = mapping({ ...common, ...source }, 'Give each op a name, and a module or a rule and a kernel');

const ruleEntry = mapping(
  {
    ...common,
    rule: z
      .string({ error: "Use elementwise, reduction, or factors such as 'm k, k n -> m n'" })
      .trim()
      .refine((rule) => NAMED_RULES.includes(rule) || rule.includes('->'), {
        error: ({ input }) =>
          `${suggest(String(input), NAMED_RULES)} Use elementwise, reduction, or factors such as 'm k, k n -> m n'`,
      }),
    kernel: reference,
    summary: text('Write a sentence').optional(),
    inputs: words('List their names, as in [input, other]').min(1, { error: 'Name at least one' }).optional(),
    attrs: z.record(z.string(), attribute, { error: 'Give one per line, as in scale: { type: number }' }).optional(),
    accepts: z
      .union([z.enum(['all', 'number', 'integer', 'float']), z.array(z.enum(DTYPES)).min(1, { abort: true })], {
        error: `Use all, number, integer or float, or a list out of ${DTYPES.join(', ')}`,
      })
      .default('all'),
    dtype: z.enum(DTYPES, { error: `Use one of ${DTYPES.join(', ')}` }).optional(),
    reduce: z.enum(['sum', 'max', 'min'], { error: 'Use sum, max or min' }).optional(),
    whole: words('List factors, as in [k]').optional(),
    sizes: z
      .record(z.string(), z.int({ error: 'Write a length' }).min(0), { error: 'Give lengths, as in { c: 3 }' })
      .optional(),
    strided: flag.optional(),
    tolerance: number.min(0, { error: 'Write a number of epsilons, 0 or more' }).optional(),
    samples: reference.optional(),
  },
  'Give each op a name, and a module or a rule and a kernel',
);

export type Reference = z.infer<typeof reference>;
export type Attribute = z.infer<typeof attribute>;
export type RuleEntry = z.infer<typeof ruleEntry>;
export type ManifestEntry = z.infer<typeof moduleEntry> | RuleEntry;

function parseEntry(file: YamlFile, at: Path, written: unknown): ManifestEntry {
  // YAML reads a key with nothing after it as null.
  const item = isPlainObject(written)
    ? Object.fromEntries(Object.entries(written).map(([key, value]) => [key, value ?? undefined]))
    : written;
  const ruled = isPlainObject(item) && ('rule' in item || 'kernel' in item);
  if (ruled && 'module' in item) {
    throw file.error(
      [...at, 'module'],
      'this op has both a module and a rule or kernel. Keep one; a kernel is named as kernel: { module, export }.',
    );
  }
  const { data, error } = (ruled ? ruleEntry : moduleEntry).safeParse(item, { reportInput: true });
  if (data) return data;

  // A mistyped key also shows as a missing one, which would say less.
  const issue = error.issues.find(({ code }) => code === 'unrecognized_keys') ?? error.issues[0];
  const remedy = `${issue.message.trim()}.`;
  if (issue.code === 'unrecognized_keys')
    throw file.error([...at, ...issue.path, issue.keys[0]], `there is no key ${show(issue.keys[0])} here. ${remedy}`);
  const found = issue.input === undefined ? 'missing' : show(issue.input);
  throw file.error([...at, ...issue.path], `${issue.path.join('.') || 'the op'} is ${found}. ${remedy}`);
}

/** A manifest's entries, each with its path in the file. */
export function entriesOf(file: YamlFile): { readonly at: Path; readonly entry: ManifestEntry }[] {
  const { value } = file;
  const stray = isPlainObject(value) && Object.keys(value).find((key) => key !== 'ops' && !key.startsWith('x-'));
  if (typeof stray === 'string') {
    throw file.error(
      [stray],
      `there is no key ${show(stray)} here. List the ops under "ops:", and start a key that only holds anchors with x-.`,
    );
  }
  const [root, list] = isPlainObject(value) ? [['ops'], value.ops ?? []] : [[], value ?? []];
  if (!Array.isArray(list))
    throw file.error(root, `the ops are ${show(list)}. List them under "ops:", and start each with "- name:".`);
  return list.map((item, i) => ({ at: [...root, i], entry: parseEntry(file, [...root, i], item) }));
}
