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

/** The ops that made a tensor of one element, back to those that had larger inputs. */
export function opsBehind(tensor: Tensor): string[] {
  const edge = tapeOf(tensor).edgeOf(tensor);
  const nodes = new Set(edge ? [edge.node] : []);
  for (const { edges } of nodes)
    for (const each of edges) if (each?.node.outputs[each.index].size === 1) nodes.add(each.node);
  return Array.from(nodes, ({ name }) => name);
}
