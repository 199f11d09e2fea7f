import { isFloat } from '../../../dtype.js';
import { contiguousStrides } from '../../../layout/geometry.js';
import { sizeOf } from '../../../layout/shape.js';
import { LocalArray } from '../../array.js';
import type { KernelScalar } from '../../kernels.js';
import { runDraws } from '../draws.js';
import { immediate, type Launchers, type Stream } from '../launch.js';
import { requireThat } from '../walk.js';
import { FOLDS } from './folds.js';
import { map } from './pointwise.js';
import { SCANS } from './scans.js';
import { SORT } from './sort.js';

/** The weights as [rows, categories]. */
function rowsOf(weights: LocalArray): LocalArray {
  const { ndim, shape, dtype } = weights;
  requireThat(ndim > 0 && weights.isContiguous && isFloat(dtype), 'the weights must be contiguous floats');
  return weights.reshape([sizeOf(shape.slice(0, -1)), shape[ndim - 1]]);
}

/** An array with `width` elements for each row of the weights, as a matrix. */
function perRow(array: LocalArray, rows: LocalArray, width: number = 1): LocalArray {
  requireThat(array.isContiguous && array.size === rows.shape[0] * width, 'an array does not fit the weights');
  return array.reshape([rows.shape[0], width]);
}

/** A place in the stream at which the elements of a row are neighbours. */
function alongRows(place: readonly KernelScalar[], { ndim }: LocalArray): KernelScalar[] {
  return [...place.slice(0, 2 + ndim), 1];
}

function ticketsOf(stream: Stream, rows: LocalArray, greatest: LocalArray, bits: KernelScalar): LocalArray {
  requireThat(bits > 0 && bits < 63, 'the scale is out of range');
  const tickets = LocalArray.empty(rows.device, rows.shape, 'int64');
  const parameters = [stream.addressOf(tickets), rows.size, rows.shape[1], rows, perRow(greatest, rows), bits];
  stream.run('categories', 'sw::issueTickets', stream.gridFor(rows.size), parameters);
  return tickets;
}

export const CATEGORIES: Launchers<'countPositive' | 'raceCategories' | 'countTickets' | 'drawTickets'> = {
  countPositive(stream, [counts, weights], [enough]) {
    const rows = rowsOf(weights);
    FOLDS.sumPowers(stream, [perRow(counts, rows), rows], [1, 0]);
    map(stream, 'clampMax', 'int64', [counts, counts, immediate(counts.device, BigInt(enough))]);
  },

  raceCategories(stream, [times, categories, weights], [firstCategory, ...place]) {
    const [rows, { shape, device }, k] = [rowsOf(weights), weights, times.shape[times.ndim - 1]];
    const pitch = Math.max(rows.shape[1], k);
    const all = [Infinity, -1n].map((absent) => {
      const value = immediate(device, absent);
      const array = LocalArray.empty(device, [rows.shape[0], pitch], value.dtype);
      return pitch > rows.shape[1] ? array.assign(value) : array;
    });
    const strides = [contiguousStrides(shape.with(-1, pitch)), contiguousStrides(shape)] as const;
    const draws = { shape, place: alongRows(place, weights), strides, perBlock: 4 };
    runDraws(
      stream,
      'categories',
      'sw::race',
      draws,
      all.map((array) => stream.addressOf(array)),
      pitch,
      weights,
      firstCategory,
    );
    SORT.sort(stream, [perRow(times, rows, k), perRow(categories, rows, k), all[0], all[1]], [1, 0, 0]);
  },

  countTickets(stream, [totals, weights, greatest], [bits]) {
    const rows = rowsOf(weights);
    FOLDS.sum(stream, [perRow(totals, rows), ticketsOf(stream, rows, greatest, bits)], [1]);
  },

  drawTickets(stream, [out, weights, greatest, before, totals], [bits, firstCategory, ...place]) {
    const [rows, k] = [rowsOf(weights), out.shape[out.ndim - 1]];
    const ends = ticketsOf(stream, rows, greatest, bits);
    SCANS.cumsum(stream, [ends, ends], [1, 0]);
    const shape = weights.shape.with(-1, k);
    const strides = [contiguousStrides(shape), [...contiguousStrides(shape.slice(0, -1)), 0]] as const;
    const split = [before, totals].map((array) => array && perRow(array, rows).to('int64'));
    const lists = [stream.pointerTo(out, 'int64', sizeOf(shape)), stream.addressOf(ends), rows.shape[1]];
    const draws = { shape, place: alongRows(place, weights), strides, perBlock: 2 };
    runDraws(stream, 'categories', 'sw::drawTickets', draws, lists, split, firstCategory);
  },
};
