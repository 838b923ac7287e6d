import { choice, flag, matching, namespaceName, text } from '@tenure/config';
import * as z from 'zod';

const list = <T extends z.ZodType>(item: T) => z.array(item, { error: 'must be a list' });
const mapping = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, { error: 'must be a mapping of keys to values' });

/** A key that holds a dot goes in brackets. A list on the way is searched item by item. */
const field = matching(
  /^[\w-]+(\.[\w-]+|\[[^[\]]+\])*$/,
  'must be a field, such as spec.name or metadata.annotations[example.com/id]',
);

const resource = matching(/^[a-z0-9][a-z0-9.-]*$/, 'must be a plural and its group, such as appprojects.argoproj.io');

/** An object that this one names. With no `namespace`, it is in the same one. */
const reference = { resource, name: field, namespace: field.optional() };

/**
 * Tests of the object's fields, all of which must hold. With `is`, some value of the field matches one of the patterns.
 * With `isNot`, none does, which is also true of a field that is not set. With neither, the field is set, even to "".
 */
const when = list(mapping({ field, is: list(z.string()).optional(), isNot: list(z.string()).optional() }));

/** The fields that identify a thing, each with a noun for it: `bucket`. */
const identity = list(mapping({ noun: text(), field }));

const controller = mapping({
  /** As it stands in the middle of a sentence: "Argo CD's application controller". */
  name: text(),
  /**
   * `control-plane` is Kubernetes itself. `beside` runs in the namespace of the objects that it serves. `anywhere` is
   * often run by a cloud, outside the cluster, so its usual namespace says nothing of where it ran.
   */
  runs: choice(['control-plane', 'cluster', 'beside', 'anywhere']).default('cluster'),
  /** Patterns for the name of its Deployment, StatefulSet or DaemonSet. Helm puts the release's name in front. */
  workloads: list(text()).default([]),
  /** Labels, each as `key=value`, any one of which marks its workload and no other. */
  labels: list(matching(/^[^=\s]+=[^=\s]+$/, 'must be a label, as key=value')).default([]),
  /** Each value of this field has a controller of its own, with a word of that value in its name. */
  oneFor: field.optional(),
  /** Where its project installs it. */
  namespaces: list(namespaceName).default([]),
  /** Patterns for the name of its Lease. */
  leases: list(text()).default([]),
});

const forcing = mapping({
  leaves: choice(['nothing', 'cluster', 'external', 'data']),
  /** Continues "Removing it by hand …", with no full stop. */
  effect: text(),
  /** What is left. */
  identity: identity.default([]),
});

/** What a normal deletion does, when the controller finishes it. */
const deleting = mapping({
  when: when.default([]),
  /** It `destroys` something, `keeps` something that then has no object, or does `nothing` that anyone would miss. */
  outcome: choice(['destroys', 'keeps', 'nothing']),
  /** Continues "Deleting it …", with no full stop: "deletes the bucket in AWS". */
  effect: text(),
  /** What is destroyed or kept. Without it, that is `forcing.identity`. */
  identity: identity.optional(),
});

/** For a deployer: where to read which objects its deletion deletes. Those have no ownerReference to it. */
const deploys = mapping({
  /** A list whose items have `kind`, `name`, and perhaps `group` and `namespace`. */
  listed: field.optional(),
  /** A list of Flux's IDs, each `NAMESPACE_NAME_GROUP_KIND`. */
  fluxIds: field.optional(),
  /** An empty list is taken to mean that nothing is deployed only if this is given, and holds. */
  emptyWhen: when.optional(),
  /** The labels that give the deployer's name and namespace on each object. They are searched if there is no list. */
  labels: mapping({ name: text(), namespace: text() }).optional(),
  /** It deploys to another cluster if any of these holds. */
  otherClusterWhen: list(when).default([]),
  /** It makes a deleted object again within seconds if any of these holds. */
  restoresWhen: list(when).default([]),
});

const NOT_A_PATCH = 'must be a JSON object in quotes, as kubectl patch takes it';

/** It is text, because the configuration's loader reads every number and flag as text, and a patch must keep its types. */
const mergePatch = z
  .string({ error: NOT_A_PATCH })
  .transform((json): unknown => {
    try {
      return JSON.parse(json);
    } catch {
      return json;
    }
  })
  .pipe(z.record(z.string(), z.unknown(), { error: NOT_A_PATCH }));

const wayOut = mapping({
  /** It `keeps` what the finalizer would remove, `finishes` the clean-up, or `destroys` data. */
  outcome: choice(['keeps', 'finishes', 'destroys']),
  /** An instruction with no capital and no full stop: "have the controller keep the bucket". */
  step: text(),
  /** The step as a merge patch on the object. It is printed as a command, unless the step destroys data. */
  patch: mergePatch.optional(),
  /** Whether it works only while the controller runs. */
  needsController: flag.default(true),
});

/** The objects that must go before the controller lets this one go. */
const dependents = z.union(
  [
    /** Those that have it as an owner. */
    mapping({ owned: flag }),
    /**
     * Those of a kind whose `field` holds its name, and that meet `when`. They are in its namespace, if both have one,
     * unless `anyNamespace` is set.
     */
    mapping({ resource, field, when: when.default([]), anyNamespace: flag.default(false) }),
    /** One that it names. */
    mapping(reference),
    /** Those in a list of its own whose items have `kind`, `name`, and perhaps `group` and `namespace`. */
    mapping({ listed: field }),
  ],
  { error: 'must have owned, or listed, or a resource with field or name' },
);

/** What is known of one finalizer on some kinds. In a pattern, only `*` is special. */
export const catalogueEntry = mapping({
  /** Patterns for the finalizer. */
  finalizers: list(text()).min(1, 'must name a finalizer'),
  /** Patterns for the plural and group, such as `applications.argoproj.io`. */
  resources: list(text()).default(['*']),
  /**
   * Patterns for the kinds on which the controller puts it, if `resources` is wider than that. `category:claim` means
   * the kinds in that category. `teardown` refuses if it may not list such a kind, and the finalizer guards something.
   */
  foundOn: list(text()).optional(),
  controller,
  forcing,
  /** The first case whose `when` holds counts. If none does, what a deletion destroys is unknown. */
  deleting: list(deleting).default([]),
  deploys: deploys.optional(),
  /**
   * Fields that refer, by `apiVersion`, `kind` and `name`, to objects in which the clean-up goes on after this one has
   * gone.
   */
  continuesIn: list(field).default([]),
  waysOut: list(wayOut).default([]),
  waitsFor: list(dependents).default([]),
  /** The objects without which the controller cannot finish. */
  needs: list(mapping(reference)).default([]),
  /** Fields that stop the controller from finishing while they are set to anything but `false`. */
  pausedBy: list(field).default([]),
  /** Where the facts were read. */
  source: text().optional(),
});

export type CatalogueEntry = z.output<typeof catalogueEntry>;
export type When = z.output<typeof when>;
/** A field that holds the name of another object. */
export type NameField = CatalogueEntry['needs'][number];
