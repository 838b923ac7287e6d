import type { V1PodSpec } from '@kubernetes/client-node';
import { valuesAt } from '../catalogue/fields';
import type { Item } from '../read/item';

export const WORKLOAD_KINDS = [
  'pods',
  'deployments.apps',
  'statefulsets.apps',
  'daemonsets.apps',
  'replicasets.apps',
  'jobs.batch',
  'cronjobs.batch',
];

const POD_SPECS = ['spec.template.spec', 'spec.jobTemplate.spec.template.spec', 'spec'];

/** The spec of a Pod, or of the Pods that an object of any kind makes. The object must have been read whole. */
export const podSpecOf = ({ object }: Item): V1PodSpec | undefined =>
  POD_SPECS.flatMap((field) => valuesAt(object, field) as Partial<V1PodSpec>[]).find((spec): spec is V1PodSpec =>
    Array.isArray(spec.containers),
  );

export const accountOf = (item: Item): string => podSpecOf(item)?.serviceAccountName ?? 'default';

export const isNamedLikeOperator = ({ object }: Item): boolean =>
  /operator|controller|provider|manager/.test(object.metadata.name);

/** By the Operator SDK's convention, `WATCH_NAMESPACE` confines an operator to that namespace. */
export const watchesOnlyItsNamespace = (item: Item): boolean =>
  (podSpecOf(item)?.containers ?? [])
    .flatMap(({ env }) => env ?? [])
    .some(
      ({ name, value, valueFrom }) =>
        /^WATCH_NAMESPACES?$/.test(name) &&
        (value === item.object.metadata.namespace || valueFrom?.fieldRef?.fieldPath === 'metadata.namespace'),
    );
