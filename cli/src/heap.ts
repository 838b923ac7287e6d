import { setFlagsFromString } from 'node:v8';

/**
 * V8 would let the heap grow to four times what is in use before it collected, as it does during a long list. Collecting
 * sooner costs a short command about a tenth more processor time.
 */
export const limitHeapGrowth = (): void => setFlagsFromString('--heap-growing-percent=40');
