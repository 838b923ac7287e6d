import * as z from 'zod';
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

// A custom resource can have anything under these names, so a value of another shape is read as absent.
const optional = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);
const listOf = <T>(schema: z.ZodType<T>) =>
  z
    .array(optional(schema))
    .catch([])
    .transform((values) => values.filter((each) => each !== undefined));
const text = optional(z.string());

const variable = z.object({
  name: z.string(),
  value: text,
  valueFrom: optional(z.object({ fieldRef: z.object({ fieldPath: text }) })),
});
const podSpec = z.object({
  serviceAccountName: text,
  containers: listOf(z.object({ command: listOf(z.string()), args: listOf(z.string()), env: listOf(variable) })),
  volumes: listOf(z.object({ hostPath: z.object({ path: z.string() }) })),
});
type PodSpec = z.output<typeof podSpec>;

const parsed = new WeakMap<object, PodSpec | undefined>();

/** The spec of a Pod, or of the Pods that an object of any kind makes. The object must have been read whole. */
export function podSpecOf({ object }: Item): PodSpec | undefined {
  if (!parsed.has(object)) {
    const specs = POD_SPECS.flatMap((field) => valuesAt(object, field) as ({ containers?: unknown } | null)[]);
    parsed.set(object, podSpec.safeParse(specs.find((spec) => Array.isArray(spec?.containers))).data);
  }
  return parsed.get(object);
}

export const accountOf = (item: Item): string => podSpecOf(item)?.serviceAccountName ?? 'default';

export const isNamedLikeOperator = ({ object }: Item): boolean =>
  /operator|controller|provider|manager/.test(object.metadata.name);

/** By the Operator SDK's convention, `WATCH_NAMESPACE` confines an operator to that namespace. */
export const watchesOnlyItsNamespace = (item: Item): boolean =>
  (podSpecOf(item)?.containers ?? [])
    .flatMap(({ env }) => env)
    .some(
      ({ name, value, valueFrom }) =>
        /^WATCH_NAMESPACES?$/.test(name) &&
        (value === item.object.metadata.namespace || valueFrom?.fieldRef.fieldPath === 'metadata.namespace'),
    );
