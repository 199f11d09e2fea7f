/**
 * Names the parameters that a model uses, but that would not be trained or saved. No search finds one in a closure or a
 * `#private` field, so the graph of each outermost call is read. That only takes notes: a call may use any tensor, and
 * the harm comes when the model is listed, or stepped by an optimizer that was made from such a list.
 */
import { Tensor } from '../../core/tensor.js';
import { tensorsWithin } from '../../core/tensors-in.js';
import { ShardwiseError, show } from '../../errors.js';
import { historyOf } from '../../tape/history.js';
import { LeafNode, type Node } from '../../tape/node.js';
import { tapeOf } from '../../tape/requests.js';
import { spanOf } from '../../tape/spans.js';
import type { Tape } from '../../tape/tape.js';
import { fieldsOf, isOpaque, joinPath } from './fields.js';
import { modulePaths, tensorPaths } from './paths.js';

/** Of the calls, whose spans tell their results from what was computed outside. Earlier ones count as one. */
const MOST_SPANS = 1024;
const COPIES = ['redistribute', 'to', 'cast', 'clone'];

/** Leaves that were seen in a module's fields. */
const held = new WeakSet<Node>();
/** Per model, the leaves that it has had. */
const owned = new WeakMap<object, WeakSet<Node>>();
/** Parameters that an optimizer has, or that were left out of one on purpose. */
const offered = new WeakSet<Tensor>();
/** The leaves of those. */
const chosen = new WeakSet<Node>();
/** Leaves that `parameter` made. */
const declared = new WeakSet<Node>();
/** Per module, what its latest outermost call used from outside, but for its arguments and the chosen leaves. */
const strays = new WeakMap<object, readonly Node[]>();
/** The modules whose lists a parameter was in. */
const listers = new WeakMap<Tensor, Set<object>>();
const spans: [first: number, end: number][] = [];
let inCall = false;

/** Lies between the orders of the nodes before and after it. */
const now = (): number => spanOf(() => undefined)[0];

function leavesOf(tensors: readonly Tensor[]): LeafNode[] {
  return tensors.flatMap((tensor) => historyOf(tensor)?.leaf ?? []);
}

function addLeaves(set: WeakSet<Node>, tensors: readonly Tensor[]): void {
  for (const leaf of leavesOf(tensors)) set.add(leaf);
}

function tensorsOf(module: object): Tensor[] {
  return tensorPaths(module).map(([, tensor]) => tensor);
}

function nodesIn(value: unknown): Node[] {
  return tensorsWithin(value, isOpaque).flatMap((tensor) => tapeOf(tensor).edgeOf(tensor)?.node ?? []);
}

/** The nodes that `roots` lead to through those that `passes` accepts. */
function reached(roots: readonly Node[], passes: (node: Node) => boolean): Node[] {
  const found = new Set(roots);
  for (const node of found) if (passes(node)) for (const edge of node.edges) if (edge) found.add(edge.node);
  return [...found];
}

function isFromCall({ order }: Node): boolean {
  return order < (spans.findLast(([first]) => first < order)?.[1] ?? 0);
}

export function declare(parameter: Tensor): void {
  addLeaves(declared, [parameter]);
}

/** Runs a module's own `forward`. */
export function observe(
  tape: Tape,
  module: object,
  forward: (...args: unknown[]) => unknown,
  args: unknown[],
): unknown {
  if (inCall || !tape.enabled) return forward.apply(module, args);
  const first = now();
  let result: unknown;
  inCall = true;
  try {
    result = forward.apply(module, args);
  } finally {
    inCall = false;
    if (spans.push([first, now()]) > MOST_SPANS) spans.splice(0, 2, [spans[0][0], spans[1][1]]);
  }

  const isStray = (node: Node): boolean =>
    node instanceof LeafNode
      ? !chosen.has(node) && (node.order < first || declared.has(node))
      : node.order < first && !isFromCall(node);
  const outside = reached(nodesIn(result), ({ order }) => order > first).filter(isStray);
  const given = new Set(outside.length > 0 ? nodesIn(args) : []);
  const used = outside.filter((node) => !given.has(node));
  if (used.some((node) => node instanceof LeafNode && !held.has(node))) addLeaves(held, tensorsOf(module));
  strays.set(module, used);
  return result;
}

/** Whether a field's tensor was computed outside any call, and stands where a parameter should. */
function replacesParameter(tensor: Tensor, isTrained: (leaf: Node) => boolean): boolean {
  const nodes = reached(nodesIn(tensor), (node) => !isFromCall(node));
  const steps = nodes.filter((node) => !(node instanceof LeafNode));
  if (steps.some(isFromCall)) return false;
  return (
    steps.every(({ name }) => COPIES.includes(name)) ||
    nodes.some((node) => node instanceof LeafNode && !isTrained(node))
  );
}

function checkUses(root: object, tensors: readonly Tensor[]): void {
  const own = new Set<Node>(leavesOf(tensors));
  const earlier = owned.get(root) ?? new WeakSet();
  owned.set(root, earlier);
  for (const set of [held, earlier]) addLeaves(set, tensors);
  const isTrained = (leaf: Node): boolean => own.has(leaf) || (chosen.has(leaf) && !earlier.has(leaf));
  for (const [path, module] of modulePaths(root)) {
    for (const { name, value } of fieldsOf(module)) {
      if (!(value instanceof Tensor) || value.isLeaf || !replacesParameter(value, isTrained)) continue;
      throw new ShardwiseError(
        'GRADIENT',
        `${show(joinPath(path, name))} was computed from a tensor that requires a gradient, so it would be neither trained nor saved. ` +
          'Make it a parameter with detach().requiresGrad_(), shard it with parallelize, or compute it in forward.',
      );
    }
    const hidden = strays.get(module)?.find((node) => node instanceof LeafNode && !held.has(node) && !chosen.has(node));
    if (!hidden) continue;
    throw new ShardwiseError(
      'GRADIENT',
      `the forward of ${path ? show(path) : module.constructor.name} uses a parameter ${hidden.outputs[0]} that no public field holds, so it would be neither trained nor saved. ` +
        'If it or its layer is in a closure or a #private field, or is made by each call, keep it in a public one. Otherwise freeze it, or pass it as an argument.',
    );
  }
}

/** The paths of a module's parameters and buffers, for a user who will train or save them. */
export function checkedPaths(root: object): [string, Tensor][] {
  const paths = tensorPaths(root);
  const tensors = paths.map(([, tensor]) => tensor);
  checkUses(root, tensors);
  const named = new Map<string, Tensor>();
  for (const [name, tensor] of paths) {
    if ((named.get(name) ?? tensor) !== tensor)
      throw new ShardwiseError('INVALID_ARGUMENT', `two tensors have the path ${show(name)}. Rename the key of one.`);
    named.set(name, tensor);
    listers.set(tensor, (listers.get(tensor) ?? new Set()).add(root));
  }
  return paths;
}

/** Notes the parameters of a new optimizer, and returns the check to make before each of its steps. */
export function watchTraining(parameters: readonly Tensor[]): () => void {
  const roots = [...new Set(parameters.flatMap((parameter) => [...(listers.get(parameter) ?? [])]))];
  const models = roots.map((root) => ({ root, modules: modulePaths(root).map(([, module]) => module) }));
  const known = [...parameters, ...roots.flatMap(tensorsOf)];
  const straysOf = (modules: readonly object[]): Node[] =>
    modules.flatMap((module) => strays.get(module)?.filter((node) => !chosen.has(node)) ?? []);
  for (const tensor of known) offered.add(tensor);
  addLeaves(chosen, known);

  return () => {
    for (const { root, modules } of models) {
      if (straysOf(modules).length === 0) continue;
      const paths = tensorPaths(root);
      // Sharding gives a tensor a new leaf.
      addLeaves(chosen, [...known, ...paths.flatMap(([, tensor]) => (offered.has(tensor) ? tensor : []))]);
      checkUses(
        root,
        paths.map(([, tensor]) => tensor),
      );
      const used = new Set(straysOf(modules));
      const late = paths.find(([, tensor]) => tensor.requiresGrad && used.has(historyOf(tensor)!.leaf!));
      if (!late) continue;
      throw new ShardwiseError(
        'GRADIENT',
        `the model got its parameter ${show(late[0])} after this optimizer was made, and no other has it, so it would not be trained. ` +
          'Make the optimizer once the model is complete, or freeze the parameter.',
      );
    }
  };
}
