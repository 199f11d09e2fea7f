import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { ShardwiseError, show } from '../errors.js';
import { mpirun, scriptArguments } from './mpirun.js';

export function runScript(processes: number, script: string, args: readonly string[]): Promise<number> {
  if (!existsSync(script) || !statSync(script).isFile())
    throw new ShardwiseError('INVALID_ARGUMENT', `there is no file ${show(script)}. Name a script after -n.`);
  if (args.includes(':')) {
    throw new ShardwiseError(
      'INVALID_ARGUMENT',
      'an argument is ":", after which mpirun would start another program. Join it to its option, as in --sep=:.',
    );
  }
  return mpirun(processes, [...scriptArguments(resolve(script)), ...args], { stdio: 'inherit' });
}
