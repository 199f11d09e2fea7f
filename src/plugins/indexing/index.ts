export { oneHot } from './one-hot.js';
