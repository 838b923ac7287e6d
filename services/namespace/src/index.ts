import { Module } from '@nestjs/common';
import { reconciling } from '@tenure/controller';
import { ManagedNamespaces } from './argocd/managed-namespaces';
import { DANGLING_REFERENCES } from './leftovers/dangling-references';
import { ApiServiceOutages } from './stuck/api-services';
import { StuckNamespaces } from './stuck/stuck-namespaces';
import { StuckObjects } from './stuck/stuck-objects';

export { terminatingSources } from './argocd/source-namespaces';
export { findController, type FoundController } from './controllers/search';
export type { Item } from './evidence/contents';
export { deletingObjects, wholeObject } from './evidence/deleting';
export { liveEvidence, type LiveEvidence } from './evidence/evidence';
export { Catalogue, CLAIM_PROTECTION, VOLUME_PROTECTION } from './finalizers/catalogue';
export type { CatalogueEntry } from './finalizers/catalogue-schema';
export { costOf, leftBehind, UNKNOWN_COST } from './finalizers/cost';
export { managerOf } from './finalizers/managers';
export { referencesOf } from './finalizers/references';
export { deletionRisks } from './leftovers/deletion-risks';
export { orphanedObjects } from './leftovers/orphans';
export { CAPSULE_WEBHOOKS, REFUSING_CAPSULE } from './stuck/capsule';
export { parseFailure } from './stuck/conditions';
export { waysOut } from './stuck/finalizer-remedy';
export { stuckObject, stuckObjects } from './stuck/stuck-objects';
export { unreadableKinds } from './stuck/unreadable-kinds';
export { intercepts, WEBHOOK_KINDS } from './stuck/webhooks';
export * from './teardown';

@Module(reconciling([ManagedNamespaces, StuckNamespaces, StuckObjects, ApiServiceOutages, ...DANGLING_REFERENCES]))
export class NamespaceModule {}
