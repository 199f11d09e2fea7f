/** What the tape can tell of where a tensor came from. */
import type { Tensor } from '../core/tensor.js';
import { MoveNode, type Edge } from './node.js';
import { tapeOf } from './requests.js';

/** For a copy in another layout, the edge of the tensor that was copied. */
export function sourceOfCopy(tensor: Tensor): Edge | undefined {
  const first = tapeOf(tensor).edgeOf(tensor);
  let edge = first;
  while (edge?.node instanceof MoveNode) edge = edge.node.edges[0];
  return edge === first ? undefined : edge;
}

/** Whether a tensor of one element was made from a sum, by ops on such tensors. */
export function isSummed(tensor: Tensor): boolean {
  const edge = tensor.numel() === 1 ? tapeOf(tensor).edgeOf(tensor) : undefined;
  const nodes = new Set(edge ? [edge.node] : []);
  for (const { edges } of nodes)
    for (const each of edges) if (each?.node.outputs[each.index].size === 1) nodes.add(each.node);
  return [...nodes].some(({ name }) => name === 'sum');
}
