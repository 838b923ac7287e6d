export * from './failures';
export * from './finding';
export * from './finding-set';
export * from './links';
export * from './reasons';
export * from './silence';
export * from './store';
export * from './wording';
