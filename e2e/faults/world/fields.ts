import type { Stored } from './history';

/** The list as its owner wrote it, for the oracle. */
export const OWNERS_LIST = 'rig.test/namespaces';

export const labelOf = (volume?: Stored): string | undefined => volume?.metadata.labels?.['capsule.clastix.io/tenant'];
export const ownerOf = (namespace?: Stored) =>
  namespace?.metadata.ownerReferences?.find(({ kind }) => kind === 'Tenant');
export const listOf = (secret: Stored): string[] =>
  Buffer.from(secret.data.namespaces ?? '', 'base64')
    .toString()
    .split(',')
    .filter(Boolean);
export const ownersListOf = (secret: Stored): string[] => secret.metadata.annotations[OWNERS_LIST].split(',');
export const optedIn = (secret: Stored) => 'tenure.dev/prune' in secret.metadata.annotations;
export const spacesOf = (tenant: Stored): string[] => tenant.status?.spaces?.map(({ name }) => name) ?? [];
