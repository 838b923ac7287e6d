import { parentOf } from '@tenure/deletion/temporal';
import { Definitions, IGNORE_ANNOTATION, Namespaces } from '@tenure/events';
import { kubectl, next } from '@tenure/findings';
import { readOrBlock, type Read } from './home';
import { Obstacle } from './obstacle';
import { isSchedule, type Target } from './target';

export const TEMPORAL_CRDS = ['clusterclients', 'clusters', 'namespaces', 'schedules'].map(
  (plural) => `temporal${plural}.temporal.io`,
);

export const NAMESPACE_IGNORED = 'NamespaceIgnored';

/** Deleting a CRD deletes all of its objects, which is how an operator is uninstalled. Nobody asked for their data to go. */
export async function refuseDuringUninstall(read: Read): Promise<void> {
  const definitions = await Promise.all(TEMPORAL_CRDS.map((name) => readOrBlock(read, Definitions, { name })));
  const deleting = definitions.find((each) => each?.deletedAt);
  if (!deleting) return;
  const message = `the CRD ${deleting.name} is being deleted, which deletes all its objects, so this data may still be wanted`;
  throw new Obstacle(
    'Denied',
    'DefinitionDeleting',
    message,
    'Tenure deletes nothing while a Temporal CRD is being deleted.',
  );
}

export async function refuseInIgnoredNamespace({ object }: Target, read: Read): Promise<void> {
  const namespace = await readOrBlock(read, Namespaces, { name: object.namespace ?? '' });
  if (!namespace?.ignored) return;
  const message = `Namespace ${namespace.name} is annotated ${IGNORE_ANNOTATION}`;
  const advice = next.destroys(
    'If you remove the annotation, Tenure deletes the data of everything that is being deleted in that namespace.',
    kubectl('annotate', Namespaces, namespace, `${IGNORE_ANNOTATION}-`),
  );
  throw new Obstacle('Denied', NAMESPACE_IGNORED, message, advice);
}

/** Anyone can write a finalizer by hand, and name another team's TemporalNamespace and the id of one of its schedules. */
export const isUnprovenSchedule = (target: Target): boolean =>
  isSchedule(target) &&
  parentOf(target.object).namespace !== target.object.namespace &&
  (!target.object.provisioned || target.object.changedSinceReady === true);

export function refuseUnprovenSchedule(target: Target): void {
  if (!isUnprovenSchedule(target)) return;
  const message =
    'its TemporalNamespace is in another Kubernetes namespace, and the operator never marked this object Ready with ' +
    "its present spec, so the schedule may be someone else's";
  throw new Obstacle(
    'Terminal',
    'NeverReady',
    message,
    'Ask the owner of that TemporalNamespace whose schedule it is.',
  );
}
