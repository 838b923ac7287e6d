// One import for a spec file: the harness, and the sandbox's builders and servers.
export * from '@tenure/sandbox';
export * from './audit';
export * from './cli';
export * from './crds';
export * from './failure-logs';
export * from './installation';
export * from './proxy';
export * from './sandbox';
export * from './service-account';
export * from './waiting';
export * from './webhook';
export * from './stream';
export * from './remedies';
export * from './reset';
export * from './step';
