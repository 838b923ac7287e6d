export * from './duration';
export * from './glob';
export * from './printable';
export * from './quote';
export * from './words';
