// What the contract's tests need to run a teardown in their own process.
export { Connection } from '../connect';
export { EXIT_CODES } from './outcome';
export { asJson } from './report';
export { tearDown } from './run';
