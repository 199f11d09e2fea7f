import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { DTYPES } from '../../../src/dtype.js';
import { createRuntime } from '../../../src/index.js';
import * as train from '../../../src/train/index.js';
import { bytesRead } from '../../disk.js';
import { ROOT } from '../../program.js';
import { scratchFolder } from '../../scratch.js';
import { assertRefuses } from '../../suites/suite.js';

const { loadNpy, loadSafetensors, saveNpy, saveSafetensors } = train;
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
    const path = fixture('float8.safetensors');
    assertRefuses(() => loadSafetensors(sw, path), 'DTYPE', /'fp8'.*F8_E4M3.*filter/);
    expect(Object.keys(loadSafetensors(sw, path, { filter: (name) => name !== 'fp8' }).tensors)).toEqual(['plain']);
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
    assertRefuses(() => loadNpy(sw, fixture('dtypes.safetensors')), 'BAD_FILE', /not a .npy file/);
  });

  it('keeps the order of a tensor that takes several slabs and reads', () => {
    const path = join(scratch.root, 'large.npy');
    const x = sw.arange(3 * 1_500_001, { dtype: 'int32' }).reshape([1, 3, -1]);
    saveNpy(sw, path, x.redistribute(mesh.layout(null, 'a', 'b')));
    expect(Buffer.from(x.data().buffer).equals(readFileSync(path).subarray(128))).toBe(true);
    expect(loadNpy(sw, path).ne(x).any().item()).toBe(false);
  });
});

it('a pipe or a folder is neither waited for nor replaced', () => {
  const pipe = join(scratch.root, 'pipe');
  execFileSync('mkfifo', [pipe]);
  for (const path of [pipe, scratch.root]) {
    assertRefuses(() => loadNpy(sw, path), 'IO', /not a regular file/);
    assertRefuses(() => saveNpy(sw, path, sw.ones([1])), 'IO', /not a regular file/);
  }
});
