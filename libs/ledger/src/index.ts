export * from './config-maps';
export * from './entry';
export * from './finding';
export * from './page';
export * from './shelf';
