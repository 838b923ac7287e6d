export * from './duration';
export * from './printable';
export * from './words';
