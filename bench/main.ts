/** `npm run bench`: runs workloads on the built package and, if PEER_PYTHON names an interpreter, on PyTorch. */
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { missingMpi } from '../scripts/mpirun.js';
import { launcher, MPI_ENVIRONMENT, mpirunArguments } from '../src/cli/mpirun.js';
import { table, type Row } from './table.js';
import { findWorkloads } from './workload.js';

const PROCESSES = 2;

const workloads = await findWorkloads();
const command: Command = new Command('npm run bench --')
  .argument('[names...]', `the workloads to run; by default all: ${[...workloads.keys()].join(', ')}`)
  .option('--json', 'end with a line of JSON')
  .option('--threads <count>', 'threads of the workloads that are not sharded', '1')
  .parse();
const { json, threads } = command.opts<{ json?: true; threads: string }>();
if (!/^[1-9]\d*$/.test(threads)) command.error(`--threads is ${threads}. Pass a whole number, 1 or more.`);
const unknown = command.args.find((name) => !workloads.has(name));
if (unknown) command.error(`There is no workload ${unknown}. Use ${[...workloads.keys()].join(', ')}.`);

const beside = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

/** Runs a program whose output ends with a flat JSON object. */
function figuresFrom(program: string, args: readonly string[]): Record<string, number> {
  const { status, stdout, error } = spawnSync(program, args, {
    encoding: 'utf8',
    env: { ...process.env, ...MPI_ENVIRONMENT, NO_COLOR: '1' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (status !== 0) command.error(`${program} ${args.join(' ')} failed. ${error?.message ?? stdout}`);
  return JSON.parse(stdout.slice(stdout.lastIndexOf('{'), stdout.lastIndexOf('}') + 1)) as Record<string, number>;
}

function ours(names: readonly string[], sharded: boolean): Record<string, number> {
  if (names.length === 0) return {};
  const args = ['--import', 'tsx', beside('measure.ts'), sharded ? '1' : threads, ...names];
  return sharded ? figuresFrom(launcher(), mpirunArguments(PROCESSES, args)) : figuresFrom(process.execPath, args);
}

function theirs(names: readonly string[], sharded: boolean): Record<string, number> {
  const python = process.env.PEER_PYTHON;
  if (names.length === 0 || !python) return {};
  return figuresFrom(python, [beside('torch_peer.py'), sharded ? 'sharded' : 'local', '--threads', threads, ...names]);
}

function measure(names: readonly string[], sharded: boolean): Record<string, Row> {
  const rows: Record<string, Row> = {};
  const [timed, peered]: string[][] = [[], []];
  for (const name of names) {
    const workload = workloads.get(name)!;
    if ('unit' in workload) rows[name] = { [workload.unit]: ours([name], sharded)[name] };
    else timed.push(name);
    if (!('unit' in workload) && workload.peer !== false) peered.push(name);
  }
  for (const [name, seconds] of Object.entries(ours(timed, sharded))) rows[name] = { seconds };
  for (const [name, seconds] of Object.entries(theirs(peered, sharded))) rows[name].peerSeconds = seconds;
  return rows;
}

const names = [...new Set(command.args.length > 0 ? command.args : workloads.keys())];
const sharded = names.filter((name) => workloads.get(name)!.sharded);
const local = names.filter((name) => !sharded.includes(name));
const obstacle = sharded.length > 0 ? missingMpi() : undefined;
if (obstacle && command.args.length > 0) command.error(`Cannot run ${sharded.join(', ')}: ${obstacle}.`);
if (obstacle) console.error(`Skipping ${sharded.join(', ')}: ${obstacle}.`);

const rows = { ...measure(local, false), ...measure(obstacle ? [] : sharded, true) };
console.log(table(rows));
if (!process.env.PEER_PYTHON) console.log('To compare, set PEER_PYTHON to a Python that has PyTorch.');
if (json) console.log(JSON.stringify(rows));
