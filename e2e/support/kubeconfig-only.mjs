// Only client-node's kubeconfig loader is used, and it takes two names from an index that loads every generated API.
// Jest loads this file in place of that index, much as the build does.
export { createConfiguration } from '@kubernetes/client-node/dist/gen/configuration.js';
export { ServerConfiguration } from '@kubernetes/client-node/dist/gen/servers.js';
