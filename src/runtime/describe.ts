/** An op's parameters in words and types, for the generated declarations, the docs and listings. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import * as z from 'zod';
import { bareName, isRandom } from '../core/entry.js';
import type { AnyOp } from '../core/op.js';
import { DTYPES } from '../dtype.js';
import { show } from '../errors.js';

export interface Field {
  readonly name: string;
  /** In TypeScript. */
  readonly type: string;
  readonly optional: boolean;
  /** The default, as source text. */
  readonly fallback?: string | undefined;
}

/** A zod schema may name its own type, as `.meta({ type: 'Index[]' })`. */
function typeOf(schema: unknown): string {
  if (!(schema instanceof z.ZodType)) return 'unknown';
  const named = schema.meta()?.type;
  if (typeof named === 'string') return named;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return typeOf(schema.unwrap());
  if (schema instanceof z.ZodNullable) return `${typeOf(schema.unwrap())} | null`;
  if (schema instanceof z.ZodPipe) return typeOf(schema.in);
  if (schema instanceof z.ZodUnion) return [...new Set(schema.options.map(typeOf))].join(' | ');
  if (schema instanceof z.ZodArray) return `readonly ${typeOf(schema.element).replace(/.* .*/, '($&)')}[]`;
  if (schema instanceof z.ZodLiteral)
    return [...schema.values].map((value) => (typeof value === 'number' ? 'number' : show(value))).join(' | ');
  if (schema instanceof z.ZodEnum) {
    return schema.options.every((option) => (DTYPES as readonly unknown[]).includes(option))
      ? 'DType'
      : schema.options.map(show).join(' | ');
  }
  return schema.type === 'nan'
    ? 'number'
    : ['number', 'bigint', 'boolean', 'string'].includes(schema.type)
      ? schema.type
      : 'unknown';
}

function attributeField(name: string, schema: StandardSchemaV1): Field {
  const absent = schema['~standard'].validate(undefined);
  const optional = !(absent instanceof Promise) && !absent.issues;
  return {
    name,
    type: typeOf(schema),
    optional,
    fallback: optional && absent.value !== undefined ? show(absent.value) : undefined,
  };
}

/** A parameter as a listing shows it. */
export function spelled({ name, optional, fallback }: Field): string {
  return fallback ? `${name} = ${fallback}` : optional ? `${name}?` : name;
}

const STREAM_FIELDS: readonly Field[] = [
  { name: 'generator', type: 'RandomGenerator', optional: true },
  { name: 'seed', type: 'number | bigint', optional: true },
  { name: 'offset', type: 'number | bigint', optional: true },
];

/** The inputs, then the attributes, then the choice of stream if the op is random. */
export function fieldsOf(op: AnyOp): Field[] {
  const inputs = (op.inputs ?? ['...inputs']).map((input): Field => {
    const optional = input.endsWith('?');
    return {
      name: bareName(input),
      optional,
      type: input.startsWith('...') ? 'readonly Tensor[]' : `Tensor | Scalar${optional ? ' | null' : ''}`,
    };
  });
  const attributes = Object.entries(op.attrs ?? {}).map(([name, schema]) => attributeField(name, schema));
  return [...inputs, ...attributes, ...(isRandom(op) ? STREAM_FIELDS : [])];
}
