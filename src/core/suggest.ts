import { distance } from 'fastest-levenshtein';

const LONGEST_NAME = 100;

/** " Did you mean ...?" with the names nearest to a mistyped one, or nothing. */
export function suggest(typed: string, names: Iterable<string>): string {
  const plain = (name: string): string =>
    name
      .slice(0, LONGEST_NAME)
      .toLowerCase()
      .replace(/_(?!$)/g, '');
  const near = [...names]
    .map((name) => ({ name, cost: distance(plain(typed), plain(name)) }))
    .filter(({ cost }) => cost <= Math.max(2, Math.min(typed.length, LONGEST_NAME) / 3))
    .sort((a, b) => a.cost - b.cost);
  const best = near.filter(({ cost }) => cost === near[0].cost).slice(0, 3);
  return best.length === 0 ? '' : ` Did you mean ${best.map(({ name }) => name).join(' or ')}?`;
}
