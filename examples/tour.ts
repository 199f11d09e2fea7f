/**
 * `npm start`: three ops on 8 ranks, each compared with its standalone result. It also runs under `mpirun -n 8`, and
 * with `--device cuda`.
 */
import { isDeepStrictEqual } from 'node:util';
import { Command } from 'commander';
import {
  createRuntime,
  ShardwiseError,
  type DeviceName,
  type Layout,
  type Nested,
  type Runtime,
  type Tensor,
} from 'shardwise';

const command = new Command('npm start --')
  .option('--device <name>', 'cpu, cuda, or one GPU as in cuda:1', 'cpu')
  .parse();

function open(device: DeviceName): Runtime {
  if (device === 'meta') command.error('error: the tour shows values, and meta has none. Use cpu or cuda.');
  try {
    return createRuntime({ device });
  } catch (error) {
    if (!(error instanceof ShardwiseError)) throw error;
    const hint = error.code === 'DEVICE' ? `\nWithout a GPU: npm run emulate -- npm start -- --device ${device}` : '';
    return command.error(`error: ${error.message}${hint}`);
  }
}

const sw = open(command.opts<{ device: DeviceName }>().device);
const mesh = sw.mesh({ dp: 2, cp: 2, mp: 2 });
const say = (text: string): void => sw.onLeader(() => console.log(text));
const listed = (values: Nested): string =>
  Array.isArray(values) ? `[${values.map(listed).join(', ')}]` : String(values);

interface Scene {
  readonly input?: Tensor;
  call(): Tensor;
}

interface Stop {
  readonly title: string;
  readonly layout: Layout;
  /** Sets up, on a layout or standalone, and returns the call to show. */
  prepare(layout: Layout | undefined): Scene;
}

const STOPS: readonly Stop[] = [
  {
    title: 'oneHot: only one shard holds the greatest index, so the ranks must agree on the depth',
    layout: mesh.layout('dp'),
    prepare(layout): Scene {
      const input = sw.tensor([1, 0, 5], { dtype: 'int64', layout });
      return { input, call: () => sw.oneHot(input, { numClasses: -1 }) };
    },
  },
  {
    title: 'randperm: each rank computes its own part of one permutation',
    layout: mesh.layout(['dp', 'cp', 'mp']),
    prepare: (layout) => ({ call: () => sw.randperm(20, { layout, generator: sw.generator(7) }) }),
  },
  {
    title: 'reshape: [5, 6] to [6, 5] cuts through rows, and only the elements at the edges move',
    layout: mesh.layout(['dp', 'cp']),
    prepare(layout): Scene {
      const input = sw.tensor([...Array(30).keys()], { shape: [5, 6], dtype: 'int32', layout });
      return { input, call: () => input.reshape(6, 5) };
    },
  },
];

say(`Mesh ${mesh}: ${mesh.size} ranks, on the ${sw.transport} transport and the ${sw.device} device.`);
for (const { title, layout, prepare } of STOPS) {
  const { input, call } = prepare(layout);
  const { result, collectives } = sw.trace(call);
  const equal = isDeepStrictEqual(result.toArray(), prepare(undefined).call().toArray());
  const traffic = collectives.map(({ kind, axes, bytes }) => `${kind} over ${axes.join(', ')} (${bytes} bytes)`);

  say(`\n== ${title}`);
  if (input) say(`input: ${input.dtype}[${input.shape.join(', ')}] ${input.layout}`);
  say(`output: ${result.dtype}[${result.shape.join(', ')}] ${result.layout}`);
  for (const { rank, offset, local } of result.shards())
    say(`  rank ${rank} at [${offset.join(', ')}]: ${listed(local.toArray())}`);
  say(`collectives: ${traffic.join('; ') || 'none'}`);
  say(`gathered equals standalone: ${equal ? 'yes' : 'NO'}`);
  if (!equal) process.exitCode = 1;
}
