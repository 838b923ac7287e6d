export type { Step } from './order';
export * from './plan';
export { makerOf, slotOf } from './recreation';
