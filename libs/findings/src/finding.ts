import { groupOf, keyOf, type ObjectId, type Resource } from '@tenure/kube';
import { sentences } from '@tenure/text';
import * as z from 'zod';
import {
  accountOf,
  asParagraph,
  factSchema,
  safestFirst,
  stepSchema,
  type Account,
  type AccountInput,
  type LabelledFact,
  type NextStep,
  type Sparse,
} from './account';
import { COMMON_REASONS, SEVERITIES, type Severity } from './reasons';

export const objectRefSchema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});
export type ObjectRef = z.infer<typeof objectRefSchema>;

export const CONTROLLER_STATES = ['Running', 'NotReady', 'ScaledToZero', 'Forbidden', 'Gone', 'Unknown'] as const;
export type ControllerState = (typeof CONTROLLER_STATES)[number];

/** A finding that was stored without these gets them from `accountOfStored` when it is reported. */
const accountSchema = z.object({
  title: z.string().optional(),
  evidence: z.array(factSchema).optional(),
  steps: z.array(stepSchema).optional(),
  /** A few words that follow the object's name in a chain of causes, such as `Terminating`. */
  state: z.string().optional(),
  /** When the fault began, if the cluster records that, as it does for a deletion. */
  began: z.string().optional(),
});

const causeSchema = accountSchema.extend({
  reason: z.string(),
  message: z.string(),
  object: objectRefSchema,
  remedy: z.string().optional(),
  /** The origin of the cause, when that is not `object`. Causes with the same source are shown as one. */
  source: z.string().optional(),
  /** Steps that deal at once with all causes of this source whose controller is in this state. */
  groupSteps: z.array(stepSchema).optional(),
  /** `groupSteps` as one paragraph. */
  groupRemedy: z.string().optional(),
  /** Set if it only waits for Pods that are within their grace period. The last of those ends at this time. */
  graceEndsAt: z.string().optional(),
  /** For a finalizer, the controller that should remove it. */
  controller: z.object({ state: z.enum(CONTROLLER_STATES), workload: objectRefSchema.optional() }).optional(),
  get causes() {
    return z.array(causeSchema).optional();
  },
});
export type Cause = z.infer<typeof causeSchema>;

// `reason` is any text here, because each service declares its own reasons.
export const findingSchema = accountSchema.extend({
  reason: z.string(),
  severity: z.enum(SEVERITIES),
  message: z.string(),
  remedy: z.string(),
  object: objectRefSchema,
  causes: z.array(causeSchema),
  /** The namespaces that it is about, other than its object's own. `explain` and `doctor -n` select by them. */
  namespaces: z.array(z.string()).optional(),
  /** The writes that are due and have not been made. */
  changes: z.array(z.record(z.string(), z.unknown())).optional(),
  since: z.string().optional(),
  traceId: z.string().optional(),
  /** The Tenant of its object. It is added when the finding is read for a report. */
  tenant: z.string().optional(),
});
export type Finding = z.infer<typeof findingSchema>;

export const uncheckedSchema = z.object({ what: z.string(), why: z.string() });
export type Unchecked = z.infer<typeof uncheckedSchema>;

/** The result of `doctor`, `explain` and `status`. */
export interface Report {
  findings: Finding[];
  unchecked: Unchecked[];
}

export function refTo(
  { apiVersion, kind }: Pick<Resource, 'apiVersion' | 'kind'>,
  { namespace, name }: ObjectId,
): ObjectRef {
  return { apiVersion, kind, ...(namespace !== undefined && { namespace }), name };
}

export const describeRef = (object: ObjectRef): string => `${object.kind} ${keyOf(object)}`;

type Extras = Pick<Finding, 'state' | 'began'>;
type Details = AccountInput & Extras & Partial<Pick<Finding, 'severity' | 'causes' | 'namespaces'>>;
type CauseDetails = AccountInput &
  Extras &
  Pick<Cause, 'source' | 'controller' | 'causes' | 'graceEndsAt'> & {
    groupSteps?: Sparse<NextStep> | undefined;
  };

const withoutUnset = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

/** A cause that has its account, as every new one does. */
export type Explained = Cause & Account;

export function causeOf(reason: string, object: ObjectRef, details: CauseDetails): Explained {
  const { state, began, source, controller, causes, graceEndsAt } = details;
  const groupSteps = details.groupSteps && safestFirst(details.groupSteps);
  const groupRemedy = groupSteps && asParagraph(groupSteps);
  return {
    reason,
    object,
    ...accountOf(details),
    ...withoutUnset({ state, began, source, controller, groupSteps, groupRemedy, graceEndsAt, causes }),
  };
}

/**
 * Gives the function that makes a finding of one of these reasons. Keep clock times and running counts out of its text,
 * because a finding is stored again whenever it differs.
 */
export const findingsFor =
  <Reason extends string>(reasons: Record<Reason, Severity>) =>
  (reason: Reason, object: ObjectRef, details: Details): Finding & Account => {
    const { severity = reasons[reason], causes = [], namespaces, state, began } = details;
    return { reason, severity, object, ...accountOf(details), causes, ...withoutUnset({ namespaces, state, began }) };
  };

export const finding = findingsFor(COMMON_REASONS);

/** The same finding, with more evidence. */
export const withEvidence = (each: Finding, ...more: LabelledFact[]): Finding => ({
  ...each,
  evidence: [...(each.evidence ?? []), ...more],
  message: sentences(each.message, ...more.map(({ text }) => text)),
});

/** Two API groups may each have a kind of the same name. */
export const objectId = (object: ObjectRef): string =>
  `${describeRef(object)} ${groupOf(object.apiVersion ?? '')}`.trimEnd();

/** An object has at most one finding of a reason. */
export const findingId = ({ reason, object }: Pick<Finding, 'reason' | 'object'>): string =>
  `${reason} ${objectId(object)}`;

export function uniqueBy<T>(items: Iterable<T>, id: (item: T) => string): T[] {
  const unique = new Map<string, T>();
  for (const item of items) if (!unique.has(id(item))) unique.set(id(item), item);
  return [...unique.values()];
}

/** Merges reports, drops duplicates, and sorts the findings by severity. */
export function mergeReports(reports: Report[]): Report {
  const findings = uniqueBy(
    reports.flatMap((report) => report.findings),
    findingId,
  );
  const rank = ({ severity }: Finding): number => SEVERITIES.indexOf(severity);
  findings.sort((a, b) => rank(a) - rank(b) || (findingId(a) < findingId(b) ? -1 : 1));
  return {
    findings,
    unchecked: uniqueBy(
      reports.flatMap((report) => report.unchecked),
      ({ what, why }) => what + why,
    ),
  };
}
