import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { ManagedNamespaces } from './argocd/managed-namespaces';
import { DANGLING_REFERENCES } from './leftovers/dangling-references';
import { ApiServiceOutages } from './stuck/api-services';
import { StuckNamespaces } from './stuck/stuck-namespaces';

export { deletionRisks } from './leftovers/deletion-risks';
export { orphanedObjects } from './leftovers/orphans';
export { CAPSULE_WEBHOOKS, REFUSING_CAPSULE } from './stuck/capsule';
export { parseFailure } from './stuck/conditions';
export * from './stuck/known-finalizers';
export { intercepts, WEBHOOK_KINDS } from './stuck/webhooks';

@Module(reconciling([ManagedNamespaces, StuckNamespaces, ApiServiceOutages, ...DANGLING_REFERENCES]))
export class NamespaceModule {}
