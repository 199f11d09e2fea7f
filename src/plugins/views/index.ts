export { flatten, reshape, reshape_, squeeze, unflatten, unsqueeze } from './reshape.js';
