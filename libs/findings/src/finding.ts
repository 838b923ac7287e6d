import { groupOf, keyOf, type ObjectId, type Resource } from '@tenure/kube';
import * as z from 'zod';
import { COMMON_REASONS, SEVERITIES, type Severity } from './reasons';

const TEXT_LIMIT = 8000;

export const objectRefSchema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});
export type ObjectRef = z.infer<typeof objectRefSchema>;

export const CONTROLLER_STATES = ['Running', 'NotReady', 'ScaledToZero', 'Forbidden', 'Gone', 'Unknown'] as const;
export type ControllerState = (typeof CONTROLLER_STATES)[number];

const causeSchema = z.object({
  reason: z.string(),
  message: z.string(),
  object: objectRefSchema,
  remedy: z.string().optional(),
  /** The origin of the cause, when that is not `object`. Causes with the same source are shown as one. */
  source: z.string().optional(),
  /** A step that deals at once with all causes of this source whose controller is in this state. */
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
export const findingSchema = z.object({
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

const clip = (text: string): string => (text.length > TEXT_LIMIT ? `${text.slice(0, TEXT_LIMIT)}…` : text);

type Details = Pick<Finding, 'message' | 'remedy'> & Partial<Pick<Finding, 'severity' | 'causes' | 'namespaces'>>;

/**
 * Gives the function that makes a finding of one of these reasons. Keep clock times and running counts out of its text,
 * because a finding is stored again whenever it differs.
 */
export const findingsFor =
  <Reason extends string>(reasons: Record<Reason, Severity>) =>
  (reason: Reason, object: ObjectRef, details: Details): Finding => {
    const { message, remedy, severity = reasons[reason], causes = [], namespaces } = details;
    return { reason, severity, message: clip(message), remedy, object, causes, ...(namespaces && { namespaces }) };
  };

export const finding = findingsFor(COMMON_REASONS);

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
