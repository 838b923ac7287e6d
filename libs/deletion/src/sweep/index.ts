export { inspectSweeps } from './inspect';
export * from './notice';
export * from './record';
export { USUAL_MAX, type Sweep } from './settings';
