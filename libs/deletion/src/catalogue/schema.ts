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

const patterns = list(z.string({ error: 'must be text' })).min(1, 'must name a value');

/**
 * Tests of the object's fields, all of which must hold. With `is`, some value of the field matches one of the patterns.
 * With `isNot`, none does, which is also true of a field that is not set. With neither, the field is set, even to "".
 */
const test = { field, is: patterns.optional(), isNot: patterns.optional() };
const when = list(mapping(test));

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

/** What is at stake: `nothing`, objects in the `cluster`, something `external` to it, or `data`. */
const leaves = choice(['nothing', 'cluster', 'external', 'data', 'unknown']);

/** An effect of forcing that holds only for some objects, or only in one state of the controller. */
const forcingCase = mapping({
  when: when.default([]),
  /** The case holds only while the controller is `running`, or only while it is `stopped`. */
  controller: choice(['running', 'stopped']).optional(),
  leaves,
  destroys: flag.default(false),
  alsoLeaves: flag.default(false),
  effect: text(),
  /** Without it, that is `forcing.identity`. */
  identity: identity.optional(),
});

/** What removing the finalizer by hand does. This is the worst effect, and `cases` holds the exceptions to it. */
const forcing = mapping({
  leaves,
  /** Whether forcing causes something to be deleted or stopped, as opposed to leaving it behind. */
  destroys: flag.default(false),
  /** True if forcing destroys one thing, and may leave another behind. The ledger then follows this finalizer too. */
  alsoLeaves: flag.default(false),
  /** Continues "Removing the finalizer by hand …", with no full stop. It may be left out only if `leaves` is `unknown`. */
  effect: text().optional(),
  /** What is left or destroyed. */
  identity: identity.default([]),
  /** The first case that holds counts. If none does, the effect above counts. */
  cases: list(forcingCase).default([]),
})
  .refine(({ leaves, effect }) => leaves === 'unknown' || effect !== undefined, {
    path: ['effect'],
    error: 'is required, unless leaves is unknown',
  })
  // The same rule, for the chart's values schema.
  .meta({ if: { properties: { leaves: { const: 'unknown' } } }, else: { required: ['effect'] } });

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
  /** The kinds in the list that its deletion never deletes. */
  spares: list(text()).default([]),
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
  .regex(/^\s*\{[\s\S]*\}\s*$/, NOT_A_PATCH)
  .transform((json): unknown => {
    try {
      return JSON.parse(json);
    } catch {
      return json;
    }
  })
  .pipe(z.record(z.string(), z.unknown(), { error: NOT_A_PATCH }));

const wayOut = mapping({
  /** It is offered only for an object that meets these tests. */
  when: when.default([]),
  /** It `keeps` what the finalizer would remove, `finishes` the clean-up, or `destroys` data. */
  outcome: choice(['keeps', 'finishes', 'destroys']),
  /** An instruction with no capital and no full stop: "have the controller keep the bucket". */
  step: text(),
  /** The step as a merge patch on the object. It is printed as a command, unless the step destroys data. */
  patch: mergePatch.optional(),
  /** Whether it works only while the controller runs. */
  needsController: flag.default(true),
  /** False if the controller does not notice the step until its next try. `retry` is then printed with the step. */
  wakes: flag.default(true),
  /** Whole sentences on what else the step needs in order to work, or on what it does not protect. */
  caveat: text().optional(),
});

/** When the controller tries a failed deletion again. Tenure promises nothing that is not stated here. */
const retry = mapping({
  /** Continues "The controller tries again …", with no full stop: "within 17 minutes". */
  byItself: text().optional(),
  /** What makes it try at once: a new value of an `annotation` on the object, or only a `restart` of the controller. */
  wake: choice(['annotation', 'restart']).optional(),
  /** The annotation's key, for a controller that does not react to every annotation. */
  annotation: text().default('tenure.dev/retry'),
});

/** A field alone pauses while it is set to anything but `false` or "". A mapping is a test, as in `when`. */
const pause = z.union(
  [
    field.transform((name) => ({ field: name, is: ['*'], isNot: ['false', ''], of: undefined })),
    /** With `of`, the field is that of the object that this one names, such as its parent. */
    mapping({ ...test, of: mapping(reference).optional() }),
  ],
  { error: 'must be a field, or a mapping with field' },
);

/** A field that says where a thing is. In a mapping, it counts only for an object that meets the tests. */
const scope = z.union([field.transform((name) => ({ field: name, when: [] })), mapping({ field, when })], {
  error: 'must be a field, or a mapping with field and when',
});

/** The files that were read, and the tag or commit at which they were read. */
const readIn = mapping({ repository: text(), files: list(text()).min(1, 'must name a file'), version: text() });

const waiting = {
  /** The controller waits only if the held object meets these tests. */
  onlyIf: when.default([]),
  /** Only those that are being deleted count. A live one is then never given as the cause, or offered for deletion. */
  onlyDeleting: flag.default(false),
};

/** The objects that must go before the controller lets this one go. */
const dependents = z.union(
  [
    /** Those that have it as an owner. */
    mapping({ owned: flag, ...waiting }),
    /**
     * Those of a kind whose `field` holds its name, and that meet `when`. They are in its namespace, if both have one,
     * unless `anyNamespace` is set. `among` is then a field of the held object with patterns for the other namespaces.
     */
    mapping({
      resource,
      field,
      when: when.default([]),
      anyNamespace: flag.default(false),
      among: field.optional(),
      ...waiting,
    }),
    /** One that it names. */
    mapping({ ...reference, ...waiting }),
    /** Those in a list of its own whose items have `kind`, `name`, and perhaps `group` and `namespace`. */
    mapping({ listed: field, ...waiting }),
  ],
  { error: 'must have owned, or listed, or a resource with field or name' },
);

const need = mapping({
  ...reference,
  /** It is needed only by an object that meets these tests. */
  when: when.default([]),
  /** False if, without it, the controller skips the clean-up and lets the object go. */
  hangs: flag.default(true),
  /** True for a server that holds the object's data. Skipping the clean-up then leaves nothing behind. */
  holdsData: flag.default(false),
});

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
  /**
   * The fields that, together with `forcing.identity`, name one thing wherever its object is, such as its account and
   * region. By default, that is the object's namespace.
   */
  uniqueWithin: list(scope).prefault(['metadata.namespace']),
  /** Whether what forcing leaves is `always` or `often` kept in the object's own namespace, and is deleted with that. */
  goesWithNamespace: choice(['always', 'often']).optional(),
  /** True if the controller writes the object's status whenever it has begun to delete what the object stands for. */
  reportsDeletion: flag.default(false),
  deploys: deploys.optional(),
  /**
   * Fields that refer, by `apiVersion`, `kind` and `name`, to objects in which the clean-up goes on after this one has
   * gone.
   */
  continuesIn: list(field).default([]),
  waysOut: list(wayOut).default([]),
  waitsFor: list(dependents).default([]),
  /** The objects without which the controller cannot clean up. */
  needs: list(need).default([]),
  /** Fields that stop the controller from finishing. */
  pausedBy: list(pause).default([]),
  retry: retry.optional(),
  /** Where the facts were read. */
  source: z
    .union([text(), list(readIn)], { error: 'must be text, or a list of mappings with repository, files and version' })
    .optional(),
});

export type CatalogueEntry = z.output<typeof catalogueEntry>;
export type When = z.output<typeof when>;
/** A field that holds the name of another object. */
export type NameField = z.output<z.ZodObject<typeof reference>> & { when?: When };
