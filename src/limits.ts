/** The most dims of a tensor. `kMaxDims` in the native kernels is the same. */
export const MAX_DIMS = 16;
/** The most elements of a tensor, so that every global position is an exact number. */
export const MAX_ELEMENTS = Number.MAX_SAFE_INTEGER;
/** The most bytes of one rank's shard: the length of Node 20's longest typed array. */
export const MAX_SHARD_BYTES = 2 ** 32;
/** The most items of a list among an op's arguments. */
export const MAX_LIST_ITEMS = 2 ** 20;
/** The most ranks of a mesh. */
export const MAX_RANKS = 65536;
/** The most kernel threads of a process. */
export const MAX_THREADS = 1024;
/** The most elements of the nested arrays that `tensor` takes. */
export const MAX_NESTED_ELEMENTS = 2 ** 26;
/** The most arrays and elements that `toArray` builds; more would exhaust the JavaScript heap. */
export const MAX_NESTED_ITEMS = 2 ** 25;
/** The most bytes of a plugin manifest. */
export const MAX_MANIFEST_BYTES = 2 ** 18;
/** The most aliases in a manifest. */
export const MAX_MANIFEST_ALIASES = 2000;
/** The most keys and values of a manifest, with its aliases expanded. */
export const MAX_MANIFEST_VALUES = 100_000;
/** How deeply a manifest's lists and mappings may nest. */
export const MAX_MANIFEST_DEPTH = 32;
/** The most bytes of a safetensors header, as in that format's own library, and of an index of files. */
export const MAX_JSON_BYTES = 100_000_000;
/** The most keys, lists and objects in one of those. */
export const MAX_JSON_ITEMS = 2 ** 22;
/** How deeply their lists and objects may nest. */
export const MAX_JSON_DEPTH = 128;
/** How deeply a plain value in a checkpoint, or the lists and objects that modules pass each other, may nest. */
export const MAX_VALUE_DEPTH = 32;
/** The most bytes of a `.npy` header, as in NumPy. */
export const MAX_NPY_HEADER_BYTES = 10_000;
