/** Functions of one real number in float64, by their textbook definitions. */

/** From the series of exp(x^2) erf(x), whose terms all have one sign. */
export function erf(x: number): number {
  if (Math.abs(x) > 2) return Math.sign(x) * (1 - erfc(Math.abs(x)));
  let sum = x;
  for (let n = 1, term = x; n < 60; n++) sum += term *= (2 * x * x) / (2 * n + 1);
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** In the tail, from Laplace's continued fraction. */
export function erfc(x: number): number {
  if (!(x > 2)) return 1 - erf(x);
  let fraction = x;
  for (let n = 200; n > 0; n--) fraction = x + n / 2 / fraction;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / fraction;
}

export const sigmoid = (x: number) => (x < -700 ? Math.exp(x) : 1 / (1 + Math.exp(-x)));
export const softplus = (x: number) => (x > 700 ? x : Math.log1p(Math.exp(x)));
export const isNegative = (x: number) => x < 0 || Object.is(x, -0);

export function roundToEven(x: number): number {
  const size = Math.abs(x) % 1 === 0.5 ? 2 * Math.round(Math.abs(x) / 2) : Math.round(Math.abs(x));
  return isNegative(x) ? -size : size;
}

/** Those that are within a few ulps for every float, by the names of their ops. */
export const SMOOTH: Record<string, (x: number) => number> = {
  reciprocal: (x) => 1 / x,
  sqrt: Math.sqrt,
  rsqrt: (x) => 1 / Math.sqrt(x),
  exp: Math.exp,
  exp2: (x) => 2 ** x,
  expm1: Math.expm1,
  log: Math.log,
  log2: Math.log2,
  log10: Math.log10,
  log1p: Math.log1p,
  sin: Math.sin,
  cos: Math.cos,
  tan: Math.tan,
  asin: Math.asin,
  acos: Math.acos,
  atan: Math.atan,
  sinh: Math.sinh,
  cosh: Math.cosh,
  tanh: Math.tanh,
  asinh: Math.asinh,
  acosh: Math.acosh,
  atanh: Math.atanh,
  erf,
  sigmoid,
};
