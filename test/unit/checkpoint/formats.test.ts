import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, renameSync, symlinkSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { DTYPES } from '../../../src/dtype.js';
import { createRuntime } from '../../../src/index.js';
import * as train from '../../../src/train/index.js';
import { bytesRead, flipBit } from '../../disk.js';
import { ROOT } from '../../program.js';
import { scratchFolder } from '../../scratch.js';
import { assertRefuses, count } from '../../suites/suite.js';

const { loadNpy, loadNpz, loadSafetensors, saveNpy, saveSafetensors } = train;
const sw = createRuntime();
const mesh = sw.mesh({ a: 2, b: 3 });
const scratch = scratchFolder();
const fixture = (name: string) => join(ROOT, 'test/fixtures/files', name);

function safetensors(header: string | Buffer, data: number | number[], declared = BigInt(Buffer.byteLength(header))) {
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(declared);
  const bytes = typeof data === 'number' ? Buffer.alloc(data) : Buffer.from(data);
  return scratch.write('made.safetensors', Buffer.concat([length, Buffer.from(header), bytes]));
}
const entry = (shape: string, offsets: string, dtype = 'U8') =>
  `{"dtype":"${dtype}","shape":[${shape}],"data_offsets":[${offsets}]}`;

function npy(header: string, dataBytes: number, version = [2, 0], declared = header.length) {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(declared);
  const magic = Buffer.from('\x93NUMPY', 'latin1');
  return scratch.write(
    'made.npy',
    Buffer.concat([magic, Buffer.from(version), length, Buffer.from(header), Buffer.alloc(dataBytes)]),
  );
}
const dict = (shape: string, descr = "'<f4'", order = 'False') =>
  `{'descr': ${descr}, 'fortran_order': ${order}, 'shape': ${shape}, }\n`;

describe('safetensors', () => {
  it('from Python has its dtypes, values, names and metadata', () => {
    const layout = (_: string, shape: number[]) => (shape.length === 2 ? mesh.layout('b', 'a') : undefined);
    const { tensors, metadata } = loadSafetensors(sw, fixture('dtypes.safetensors'), { layout });
    const values = sw.tensor([0, 1, 2, 3, 100, -5], { shape: [2, 3], dtype: 'int64' });
    for (const dtype of DTYPES) {
      const { dtype: found, layout } = tensors[dtype];
      expect([found, layout.dims, tensors[dtype].toArray()]).toEqual([
        dtype,
        [['b'], ['a']],
        values.to(dtype).toArray(),
      ]);
    }
    expect(['scalar', '__proto__', '../é'].map((name) => tensors[name].toArray())).toEqual([2.5, [7], [8]]);
    expect([tensors.empty.shape, metadata]).toEqual([[0, 3], { format: 'pt', note: 'é' }]);
  });

  it("with an index is read, and written again with Python's bytes", () => {
    const { tensors } = loadSafetensors(sw, fixture('indexed/model.safetensors.index.json'));
    expect([tensors.a.flatten().toArray(), tensors.b.toArray()]).toEqual([
      [0, 1, 2, 3, 4, 5],
      [1n, 2n, 3n],
    ]);
    saveSafetensors(sw, join(scratch.root, 'indexed/model.safetensors.index.json'), tensors, { maxFileBytes: 47 });
    for (const end of ['.safetensors.index.json', '-00001-of-00002.safetensors', '-00002-of-00002.safetensors'])
      expect(readFileSync(join(scratch.root, `indexed/model${end}`))).toEqual(
        readFileSync(fixture(`indexed/model${end}`)),
      );
  });

  it('may hold a dtype that shardwise lacks, if that is left out', () => {
    const path = safetensors(`{"z":${entry('1', '0,8', 'C64')},"plain":${entry('1', '8,9')}}`, 9);
    assertRefuses(() => loadSafetensors(sw, path), 'DTYPE', /'z'.*C64.*filter/);
    expect(Object.keys(loadSafetensors(sw, path, { filter: (name) => name !== 'z' }).tensors)).toEqual(['plain']);
  });

  it.each([
    [
      'F8_E4M3',
      { 0x01: 2 ** -9, 0x08: 2 ** -6, 0x39: 1.125, 0x78: 256, 0xfe: -448, 0x80: -0, 0x7f: NaN, 0xff: NaN },
      2,
    ],
    ['F8_E5M2', { 0x01: 2 ** -16, 0x3d: 1.25, 0x7b: 57344, 0x7c: Infinity, 0xfc: -Infinity, 0x80: -0, 0x7d: NaN }, 6],
    ['F8_E4M3FNUZ', { 0x01: 2 ** -10, 0x40: 1, 0xff: -240, 0x80: NaN }, 1],
    ['F8_E5M2FNUZ', { 0x01: 2 ** -17, 0x40: 1, 0x7f: 57344, 0x80: NaN }, 1],
    ['F8_E8M0', { 0x00: 2 ** -127, 0x7f: 1, 0xfe: 2 ** 127, 0xff: NaN }, 1],
  ])('gives each value of %s as a bfloat16 of its own', (dtype, known, nans) => {
    const path = safetensors(`{"x":${entry('16,16', '0,256', dtype)}}`, count(256));
    const { x } = loadSafetensors(sw, path, { layout: () => mesh.layout('a', 'b') }).tensors;
    const values = x.flatten().toArray() as number[];
    expect([x.dtype, values.filter(Number.isNaN).length]).toEqual(['bfloat16', nans]);
    expect(values).toMatchObject(Object.assign([...values], known));
    expect(values.slice(1, 0x7c).every((value, i) => value > values[i])).toBe(true);
  });

  it("gives PyTorch's float8", () => {
    const { fp8 } = loadSafetensors(sw, fixture('float8.safetensors')).tensors;
    expect([fp8.dtype, fp8.toArray()]).toEqual(['bfloat16', [0, 0]]);
  });

  it('widens unsigned integers, and refuses a uint64 that int64 cannot hold', () => {
    const load = (dtype: string, bytes: number[]) =>
      loadSafetensors(sw, safetensors(`{"x":${entry('', `0,${bytes.length}`, dtype)}}`, bytes)).tensors.x;
    const ones = (length: number) => Array<number>(length).fill(255);
    const loaded = [load('U16', ones(2)), load('U32', ones(4)), load('U64', [...ones(7), 127])];
    expect(loaded.map((x) => [x.dtype, x.item()])).toEqual([
      ['int32', 65535],
      ['int64', 2n ** 32n - 1n],
      ['int64', 2n ** 63n - 1n],
    ]);
    assertRefuses(() => load('U64', ones(8)), 'DTYPE', /made.safetensors holds the uint64 18446744073709551615/);
    assertRefuses(() => load('U16', ones(4)), 'BAD_FILE', /does not fit/);
  });

  it('loads strictly into a model whose tied weight it has once', () => {
    const tied = () => {
      const [first, second] = [0, 1].map(() => new train.Linear(sw, 2, 2, { bias: false }));
      second.weight = first.weight;
      return new train.Sequential(sw, first, second);
    };
    const [path, weight, model] = [join(scratch.root, 'tied.safetensors'), sw.randn([2, 2], { seed: 1 }), tied()];
    saveSafetensors(sw, path, { '1.weight': weight }, { metadata: { '0.weight': '1.weight' } });
    model.loadStateDict(loadSafetensors(sw, path).tensors);
    expect(model.stateDict()['0.weight'].toArray()).toEqual(weight.toArray());
  });

  it('gives true for any byte of a bool but 0', () => {
    const { x } = loadSafetensors(sw, safetensors(`{"x":${entry('3', '0,3', 'BOOL')}}`, [0, 1, 7])).tensors;
    expect(x.data()).toEqual(Uint8Array.of(0, 1, 1));
  });

  it.each([
    ['a gap', `{"x":${entry('1', '1,2')}}`, 2, 'BAD_FILE', /a gap/],
    ['an overlap', `{"x":${entry('2', '0,2')},"y":${entry('1', '1,2')}}`, 2, 'BAD_FILE', /an overlap/],
    ['bytes left over', `{"x":${entry('1', '0,1')}}`, 2, 'BAD_FILE', /accounts for/],
    ['more data than the file', `{"x":${entry('1e15', '0,1e15')}}`, 2, 'BAD_FILE', /accounts for/],
    ['a shape that overflows', `{"x":${entry('4294967296,4294967296', '0,0')}}`, 0, 'BAD_FILE', /does not fit/],
    ['a negative length', `{"x":${entry('-1,-1', '0,1')}}`, 1, 'BAD_FILE', /describes 'x'/],
    ['a repeated name', `{"x":${entry('1', '0,1')},"\\u0078":${entry('1', '0,1', 'I8')}}`, 1, 'BAD_FILE', /repeats/],
    ['metadata that is not text', '{"__metadata__":{"a":1}}', 0, 'BAD_FILE', /not all strings/],
    ['a list for a header', '[]', 0, 'BAD_FILE', /not an object/],
    ['bad UTF-8', Buffer.from('{"\xff":1}', 'latin1'), 0, 'BAD_FILE', /UTF-8/],
    ['17 dims', `{"x":${entry('1,'.repeat(16) + '1', '0,1')}}`, 1, 'TOO_LARGE', /'x' in .*17 dims/],
    ['deep nesting', '['.repeat(129), 0, 'TOO_LARGE', /128 deep/],
    ['too many objects', '{}'.repeat(2 ** 22 + 1), 0, 'TOO_LARGE', /more than 4194304/],
  ] as const)('is refused with %s', (_, header, data, code, message) => {
    assertRefuses(() => loadSafetensors(sw, safetensors(header, data)), code, message);
  });

  it('is refused unread if its header is too long', () => {
    assertRefuses(() => loadSafetensors(sw, safetensors('{}', 0, 2n ** 64n - 1n)), 'BAD_FILE', /too few/);
    const path = safetensors('{}', 0, 100_000_001n);
    truncateSync(path, 100_000_009);
    expect(bytesRead(/made/, () => assertRefuses(() => loadSafetensors(sw, path), 'TOO_LARGE', /100000000/))).toBe(8);
  });

  it('is read through an index only from below its folder', () => {
    const outside = join(scratch.root, 'outside.safetensors');
    cpSync(fixture('dtypes.safetensors'), outside);
    cpSync(outside, join(scratch.root, 'hub/..below/inside.safetensors'));
    symlinkSync(outside, join(scratch.root, 'hub/link.safetensors'));
    symlinkSync(scratch.root, join(scratch.root, 'hub/up'));
    const load = (file: unknown, followLinks = false, name = 'scalar') =>
      loadSafetensors(sw, scratch.write('hub/i.json', JSON.stringify({ weight_map: { [name]: file } })), {
        followLinks,
      });
    expect(load('..below/inside.safetensors').tensors.scalar.item()).toBe(2.5);
    for (const file of ['../outside.safetensors', outside, 'up/../x', '..\\outside.safetensors', '', 'a\0'])
      assertRefuses(() => load(file, true), 'BAD_FILE', /no path inside its folder/);
    for (const file of ['link.safetensors', 'up/outside.safetensors']) {
      assertRefuses(() => load(file), 'BAD_FILE', /followLinks/);
      expect(load(file, true).tensors.scalar.item()).toBe(2.5);
    }
    assertRefuses(() => load('missing.safetensors'), 'IO', /missing.safetensors/);
    assertRefuses(() => load('link.safetensors', true, 'constructor'), 'BAD_FILE', /lacks 'constructor'/);
    assertRefuses(() => load(3), 'BAD_FILE', /weight_map/);
  });

  it('reads a snapshot in the Hugging Face cache, where all files are links into one folder', () => {
    const snapshot = dirname(scratch.write('cache/snapshots/main/config.json', '{}'));
    readdirSync(fixture('indexed')).forEach((name, i) => {
      cpSync(fixture(`indexed/${name}`), join(scratch.root, `cache/blobs/${i}`));
      symlinkSync(`../../blobs/${i}`, join(snapshot, name));
    });
    const valuesIn = (folder: string) =>
      Object.values(loadSafetensors(sw, join(folder, 'model.safetensors.index.json')).tensors).map((x) => x.toArray());
    expect(valuesIn(snapshot)).toEqual(valuesIn(fixture('indexed')));
    renameSync(join(scratch.root, 'cache/blobs/0'), join(scratch.root, 'cache/elsewhere'));
    symlinkSync('../elsewhere', join(scratch.root, 'cache/blobs/0'));
    assertRefuses(() => valuesIn(snapshot), 'BAD_FILE', /followLinks/);
  });

  it('refuses what it cannot write, and options that are wrong', () => {
    const [path, x] = [join(scratch.root, 'refused.safetensors'), sw.ones([1])];
    for (const [call, message] of [
      [() => saveSafetensors(sw, path, { __metadata__: x }), /reserved/],
      [() => saveSafetensors(sw, path, { '\ud800': x }), /Unicode/],
      [() => saveSafetensors(sw, path, { x: 1 as never }), /tensors\['x'\] is 1/],
      [() => saveSafetensors(sw, path, { x }, { metadata: { a: 1 as never } }), /metadata is/],
      [() => saveSafetensors(sw, path, { x }, { maxFileBytes: 9 }), /index.json/],
      [() => saveSafetensors(sw, `${path}.json`, { x }), /read as an index/],
      [() => loadSafetensors(sw, path, { layout: mesh.layout() as never }), /Pass a function/],
    ] as const)
      assertRefuses(call, 'INVALID_ARGUMENT', message);
  });
});

describe('npy', () => {
  it.each([
    ['float32-v1', {}],
    ['bool-v1', {}],
    ['int32-v1-big', { bigEndian: true }],
    ['float16-v1-fortran', { fortranOrder: true }],
    ['int16-v2-big', { version: 2, bigEndian: true }],
    ['float64-v3-big-fortran', { version: 3, bigEndian: true, fortranOrder: true }],
  ] as const)("%s is read, and written again with NumPy's bytes", (name, options) => {
    const x = loadNpy(sw, fixture(`npy/${name}.npy`), { layout: mesh.layout(null, 'a', 'b') });
    expect(x.dtype).toBe(name.split('-')[0]);
    expect(x.toArray()).toEqual(sw.arange(24).reshape([2, 3, 4]).to(x.dtype).toArray());
    saveNpy(sw, join(scratch.root, name), x, options);
    expect(readFileSync(join(scratch.root, name))).toEqual(readFileSync(fixture(`npy/${name}.npy`)));
  });

  it('may be 0-d or empty, or have the header of another writer', () => {
    expect(loadNpy(sw, fixture('npy/scalar.npy')).toArray()).toBe(2n ** 62n + 1n);
    expect(loadNpy(sw, fixture('npy/empty.npy')).shape).toEqual([0, 3]);
    expect(loadNpy(sw, npy('{"shape":(2L,1L),"fortran_order":False,"descr":"=i2"}', 9)).shape).toEqual([2, 1]);
  });

  it('is refused with a dtype that either side lacks', () => {
    for (const name of ['structured', 'object', 'complex'])
      assertRefuses(() => loadNpy(sw, fixture(`npy/${name}.npy`)), 'DTYPE', /astype/);
    assertRefuses(() => saveNpy(sw, join(scratch.root, 'x'), sw.ones([1], { dtype: 'bfloat16' })), 'DTYPE', /float32/);
  });

  it('is refused with a bad header, before anything is allocated', () => {
    const headers = ['(3)', '(-1,)', '(1,,)', '(,)', '[1]', '(1.0,)'].map((shape) => dict(shape));
    headers.push(dict('()', 'True'), dict('()', "'<f4'", '0'), dict("(), 'shape': ()"), `${dict('()')}x`, '{}', '');
    for (const header of headers) assertRefuses(() => loadNpy(sw, npy(header, 16)), 'BAD_FILE', /not a dict/);
    for (const shape of ['(5,)', '(4294967296, 4294967296)', `(${'9'.repeat(400)},)`])
      assertRefuses(() => loadNpy(sw, npy(dict(shape), 16)), 'BAD_FILE', /too few/);
    assertRefuses(() => loadNpy(sw, npy(dict('()'), 4, [4, 0])), 'FILE_VERSION', /4\.0/);
    assertRefuses(() => loadNpy(sw, npy('', 0, [2, 0], 2 ** 32 - 1)), 'TOO_LARGE', /10000 is the most/);
    assertRefuses(() => loadNpy(sw, fixture('dtypes.safetensors')), 'BAD_FILE', /is a safetensors file/);
    assertRefuses(() => loadNpy(sw, scratch.write('text', 'some words')), 'BAD_FILE', /not a .npy file/);
  });

  it('keeps the order of a tensor that takes several slabs and reads', () => {
    const path = join(scratch.root, 'large.npy');
    const x = sw.arange(3 * 1_500_001, { dtype: 'int32' }).reshape([1, 3, -1]);
    saveNpy(sw, path, x.redistribute(mesh.layout(null, 'a', 'b')));
    expect(Buffer.from(x.data().buffer).equals(readFileSync(path).subarray(128))).toBe(true);
    expect(loadNpy(sw, path).ne(x).any().item()).toBe(false);
  });
});

describe('npz', () => {
  const FILES = ['stored', 'deflated', 'zip64'];
  const valuesIn = (path: string, options = {}) =>
    Object.entries(loadNpz(sw, path, options)).map(([name, x]) => `${name} ${x.dtype} [${x.shape}] ${x.data()}`);
  const VALUES = [
    'tokens int32 [2,3] 0,1,32768,65535,2,3',
    'big int64 [2,3] 0,1,2147483648,4294967295,2,3',
    'wide int64 [2] 9223372036854775807,5',
    'scalar float32 [] 2.5',
    'layer/é float64 [0,2] ',
  ];

  it.each(FILES)('from NumPy is read when it is %s, in any layout', (name) => {
    const path = fixture(`npz/${name}.npz`);
    const layout = (_: string, shape: number[]) => (shape.length === 2 ? mesh.layout('a', 'b') : undefined);
    expect([valuesIn(path), valuesIn(path, { layout })]).toEqual([VALUES, VALUES]);
    const only = loadNpz(sw, path, { layout, filter: (key) => key === 'big' });
    expect([Object.keys(only), only.big.layout.dims]).toEqual([['big'], [['a'], ['b']]]);
  });

  it.each(FILES)('gives its values, or an error that names it, with any byte of a %s one changed', (name) => {
    const bytes = readFileSync(fixture(`npz/${name}.npz`));
    const path = scratch.write('changed.npz', bytes);
    for (const position of count(bytes.length)) {
      flipBit(path, position);
      let values = VALUES;
      try {
        values = valuesIn(path);
      } catch (error) {
        expect(error, `byte ${position}`).toMatchObject({
          name: 'ShardwiseError',
          message: expect.stringContaining(path),
        });
      }
      expect(values, `byte ${position}`).toEqual(VALUES);
      flipBit(path, position);
    }
  });

  it('gives token ids that the ops of a language model take', () => {
    const ids = loadNpz(sw, fixture('npz/stored.npz')).tokens.flatten();
    const logits = new train.Embedding(sw, 65536, 1).forward(ids).expand(6, 65536);
    expect(sw.crossEntropy(logits, ids).item()).toBeCloseTo(Math.log(65536), 3);
  });
});

describe('a file of another format', () => {
  const loaders = [loadSafetensors, loadNpy, loadNpz, train.loadCheckpoint];
  const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 9\n`;

  it.each([
    [
      /torch.save.*save_file/,
      readFileSync(fixture('npz/stored.npz'), 'latin1')
        .replaceAll('tokens.npy', 'm/data.pkl')
        .replaceAll('.npy', '.bin'),
    ],
    [/torch.save.*save_file/, '\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.'],
    [/Git LFS pointer.*git lfs pull/, POINTER],
    [/Python pickle/, '\x80\x04\x95\x05\0\0\0\0\0\0\0}\x94.'],
    [/HDF5/, '\x89HDF\r\n\x1a\n\0\0\0\0'],
    [/gzip/, gzipSync('tokens').toString('latin1')],
    [/web page/, '<!DOCTYPE html><html></html>'],
  ])('is named as %s by every reader', (message, text) => {
    const path = scratch.write('model.pt', Buffer.from(text, 'latin1'));
    for (const load of loaders) assertRefuses(() => load(sw, path), 'BAD_FILE', message);
  });

  it('is given its own reader', () => {
    assertRefuses(() => loadNpy(sw, fixture('npz/deflated.npz')), 'BAD_FILE', /with loadNpz/);
    assertRefuses(() => loadSafetensors(sw, fixture('npy/scalar.npy')), 'BAD_FILE', /with loadNpy/);
    assertRefuses(() => train.loadCheckpoint(sw, fixture('dtypes.safetensors')), 'BAD_FILE', /with loadSafetensors/);
  });

  it('is named where it is an index, or one of the files of an index', () => {
    const folder = join(scratch.root, 'clone');
    for (const name of ['indexed', 'checkpoint-v1']) cpSync(fixture(name), folder, { recursive: true });
    for (const [names, load] of [
      [
        ['model-00002-of-00002.safetensors', 'model.safetensors.index.json'],
        () => loadSafetensors(sw, join(folder, 'model.safetensors.index.json')),
      ],
      [
        ['shardwise-a6767c7286b8ac38/0.safetensors', 'shardwise-checkpoint.json'],
        () => train.exportCheckpoint(sw, folder, join(folder, 'x')),
      ],
    ] as const) {
      for (const name of names) {
        scratch.write(`clone/${name}`, POINTER);
        assertRefuses(load, 'BAD_FILE', new RegExp(`${name} is a Git LFS pointer`));
      }
    }
  });
});

it('a Float16Array is float16, and a typed array of another realm keeps its type', () => {
  // Node 20 has none, so this has the name and the values of one.
  const halves = Object.defineProperty(Float32Array.of(0.5, -65504, 2 ** -24), Symbol.toStringTag, {
    value: 'Float16Array',
  });
  const { Float16Array } = globalThis as { Float16Array?: typeof Float32Array };
  const x = sw.tensor(Float16Array?.from(halves) ?? halves);
  expect([x.dtype, x.toArray()]).toEqual(['float16', [...halves]]);
  const y = sw.tensor(runInNewContext('Float64Array.of(0.1)'));
  expect([y.dtype, y.toArray()]).toEqual(['float64', [0.1]]);
});

it('a pipe or a folder is neither waited for nor replaced', () => {
  const pipe = join(scratch.root, 'pipe');
  execFileSync('mkfifo', [pipe]);
  for (const path of [pipe, scratch.root]) {
    assertRefuses(() => loadNpy(sw, path), 'IO', /not a regular file/);
    assertRefuses(() => saveNpy(sw, path, sw.ones([1])), 'IO', /not a regular file/);
  }
});
