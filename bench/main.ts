/** `npm run bench`: runs workloads on the built package and, if PEER_PYTHON names an interpreter, on PyTorch. */
import { Command } from 'commander';
import { missingMpi } from '../scripts/mpirun.js';
import { bareMpi, ours, peakFlops, theirs } from './programs.js';
import { table, type Row } from './table.js';
import { findWorkloads, type Timed } from './workload.js';

const workloads = await findWorkloads();
const command: Command = new Command('npm run bench --')
  .argument('[names...]', `the workloads to run; by default all: ${[...workloads.keys()].join(', ')}`)
  .option('--json', 'end with a line of JSON')
  .option('--threads <count>', 'threads of the workloads that are not sharded', '1')
  .option('--rounds <count>', 'how often each side runs in turn; its best time counts', '1')
  .parse();
const { json, threads, rounds } = command.opts<{ json?: true; threads: string; rounds: string }>();
for (const [flag, count] of Object.entries({ threads, rounds })) {
  if (!/^[1-9]\d*$/.test(count)) command.error(`--${flag} is ${count}. Pass a whole number, 1 or more.`);
}
const unknown = command.args.find((name) => !workloads.has(name));
if (unknown) command.error(`There is no workload ${unknown}. Use ${[...workloads.keys()].join(', ')}.`);

function timeAll(timed: readonly (readonly [string, Timed])[], sharded: boolean): Record<string, Row> {
  if (timed.length === 0) return {};
  const named = (test: (workload: Timed) => unknown): string[] =>
    timed.flatMap(([name, each]) => (test(each) ? name : []));
  const computes = named(({ flops }) => flops).length > 0;
  const earlierPeak = computes ? peakFlops() : undefined;
  const own = ours(
    named(() => true),
    sharded,
    threads,
  );
  const peer = theirs(
    named(({ peer }) => peer !== false),
    sharded,
    threads,
  );
  const bare = named(({ bare }) => bare).length > 0 ? bareMpi() : {};
  const peak = earlierPeak && Math.max(earlierPeak, peakFlops()!);
  return Object.fromEntries(
    timed.map(([name, { flops }]) => {
      const row = {
        seconds: own[name],
        peerSeconds: peer[name],
        memcpySeconds: own[`${name} memcpy`],
        bareMpiSeconds: bare[name],
        peakFmaSeconds: flops && peak && flops / peak / Number(threads),
      };
      return [name, Object.fromEntries(Object.entries(row).filter(([, value]) => value)) as Row];
    }),
  );
}

function fastest(a: Record<string, Row>, b: Record<string, Row>): Record<string, Row> {
  const least = (name: string): Row =>
    Object.fromEntries(Object.entries(a[name]).map(([key, seconds]) => [key, Math.min(seconds, b[name][key])]));
  return Object.fromEntries(Object.keys(a).map((name) => [name, least(name)]));
}

function measure(names: readonly string[], sharded: boolean): Record<string, Row> {
  const timed: [string, Timed][] = [];
  const figures: Record<string, Row> = {};
  for (const name of names) {
    const workload = workloads.get(name)!;
    if ('unit' in workload) figures[name] = { [workload.unit]: ours([name], sharded, threads)[name] };
    else timed.push([name, workload]);
  }
  return { ...Array.from({ length: Number(rounds) }, () => timeAll(timed, sharded)).reduce(fastest), ...figures };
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
