export { blockedNamespaces } from './admission/blocked-namespaces';
export { adviceOnFailedCall } from './admission/call-faults';

export {
  clusterRights,
  credentialKey,
  hasAccess,
  type ClusterRights,
  type Review,
  type Reviewer,
} from './argocd/access';
export { findReviewer } from './argocd/controller-account';
export { readImpact, type Impact, type ImpactSources } from './argocd/impact';
export { optedIn, willBePruned } from './argocd/pruning';
export * from './argocd/remedies';
export { terminatingSources } from './argocd/source-namespaces';

export { Catalogue, CLAIM_PROTECTION, VOLUME_PROTECTION } from './catalogue/catalogue';
export { costOf, effectsOf, leftBehind, mayDestroy } from './catalogue/cost';
export { isFollowed, mayLeak } from './catalogue/leaks';
export { managerOf } from './catalogue/managers';
export type { CatalogueEntry } from './catalogue/schema';

export { outageCause } from './causes/api-services';
export { CAPSULE_WEBHOOKS, REFUSING_CAPSULE } from './causes/capsule';
export { RETRIES } from './causes/cause';
export { parseFailure, readConditions } from './causes/conditions';
export { Diagnosis } from './causes/namespace-diagnosis';
export { namespaceWebhooks } from './causes/namespace-webhooks';
export { orphanedObjects } from './causes/orphans';
export { describePauses, pausesOn } from './causes/pauses';
export { graceEndOf, graceLeftMs, notStuck } from './causes/pods';
export { describeReferences, OUTLIVING, type Referrer } from './causes/referrers';
export { findStuckObjects, stuckObject, stuckObjects } from './causes/stuck-objects';
export { unreadableKinds } from './causes/unreadable-kinds';
export { waysOut } from './causes/ways-out';
export { intercepts, WEBHOOK_KINDS } from './causes/webhooks';

export { abandonedFinalizers, afterControllerSearch } from './checks/abandoned-finalizers';
export { definitionForecast } from './checks/definition-forecast';
export { helmLeftovers } from './checks/helm-leftovers';
export { lockedOutFinding } from './checks/locked-out';
export { stuckClaims } from './checks/stuck-claims';
export { tenantForecast } from './checks/tenant-forecast';

export { controllerOf, findController, type FoundController } from './controllers/search';
export { isStillRunning } from './controllers/workloads';

export * from './forecast';

export { contentsOf, terminating, terminatingMs, wholeNamespace, type RawNamespace } from './read/contents';
export { groupBy } from './read/group-by';
export { deletingObjects } from './read/deleting';
export { Evidence } from './read/evidence';
export * from './read/item';

export * from './selection';
export * from './sweep';
