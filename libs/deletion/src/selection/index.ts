export * from './keep-until';
export * from './pattern';
export * from './select';
