/** The API report has a line for all that a program may rely on. Lines are added by a script, and removed only by hand. */
import type { Command } from 'commander';
import { grammar } from '../src/cli/program.js';
import type { AnyOp } from '../src/core/op.js';
import { fieldsOf, spelled } from '../src/runtime/describe.js';
import { isMethod, signaturesOf } from '../src/runtime/signature.js';
import type { Declared } from './surface.js';

export const REPORT = 'api-report.txt';

function declarationLines({ entry = 'mentioned', name, signature, members }: Declared): string[] {
  // One line for each text of a union, so that a new error code changes no old line.
  const texts = /^type \w+ = ((?:'[^']*'(?: \| |$))+)$/.exec(signature)?.[1].split(' | ');
  return [...(texts ?? [signature]), ...members.map((member) => member.signature)].map(
    (text) => `${entry} ${name}: ${text}`,
  );
}

function opLines(op: AnyOp): string[] {
  const forms = signaturesOf(op).map(
    ({ parameters, result }) => `(${parameters.map(({ name }) => name).join(', ')}): ${result}`,
  );
  const fields = fieldsOf(op).map((field) => `${spelled(field)} as ${field.type}`);
  const names = [
    ...(op.aliases ?? []).map((alias) => `also ${alias}`),
    ...(isMethod(op) ? [op.getter ? 'getter' : 'method'] : []),
  ];
  return [...forms, ...fields, ...names].map((text) => `op ${op.name}: ${text}`);
}

function commandLines(command: Command): string[] {
  const options = command
    .createHelp()
    .visibleOptions(command)
    .filter(({ long }) => long !== '--help');
  const flags = options.flatMap(({ flags, argChoices }) => argChoices?.map((choice) => `${flags} ${choice}`) ?? flags);
  return [
    ...[command.usage(), ...flags].map((text) => `command ${command.name()}: ${text}`),
    ...command.commands.flatMap(commandLines),
  ];
}

/** The lines that hold today. */
export function reportLines(surface: readonly Declared[], ops: readonly AnyOp[]): string[] {
  const ignore = (): void => undefined;
  const command = grammar({ out: ignore, err: ignore, interactive: false }, ignore);
  return [...new Set([...surface.flatMap(declarationLines), ...ops.flatMap(opLines), ...commandLines(command)])].sort();
}

/** The lines of a report that no longer hold. */
export function brokenLines(report: string, lines: readonly string[]): string[] {
  const holding = new Set(lines);
  return report.split('\n').filter((line) => line !== '' && !holding.has(line));
}

export function extendedReport(report: string, lines: readonly string[]): string {
  return `${[...lines, ...brokenLines(report, lines)].sort().join('\n')}\n`;
}
