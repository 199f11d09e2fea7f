export { bernoulli, bernoulli_ } from './bernoulli.js';
export { dropElements, dropout } from './dropout.js';
export { exponential_, normal_, rand, randLike, randn, randnLike, uniform_ } from './floats.js';
export { drawCategories, multinomial } from './multinomial.js';
export { randint, randintLike } from './randint.js';
export { randperm } from './randperm.js';
