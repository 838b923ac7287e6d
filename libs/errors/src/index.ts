export * from './grpc';
export * from './kubernetes';
export * from './lookup';
export * from './nats';
export * from './reasons';
export * from './socket';
export * from './taxonomy';
