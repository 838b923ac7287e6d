export * from './application';
export * from './health';
export * from './installation';
export * from './presence';
export * from './probes';
export * from './service';
