export * from './notifier';
export * from './rate-limiter';
export * from './waiting';
