// A controller's own words on why it does not finish. Redaction can miss a credential, so only a command quotes them.
import type { CoreV1Event } from '@kubernetes/client-node';
import { uniqueBy } from '@tenure/findings';
import { resource, type KubeObject, type Raw } from '@tenure/kube';
import { quote } from '@tenure/text';
import * as z from 'zod';
import type { Evidence } from '../read/evidence';
import { finderBy } from '../read/group-by';
import { namesOf, type Name } from '../read/names';
import { FAILURE_WORDS } from '../logs/entries';
import { valuesAt } from '../catalogue/fields';

const EVENTS = resource('v1', 'Event', 'events', 'namespaced');
const RECENT_MS = 60 * 60_000;
const MOST_QUOTED = 3;

/** Conditions that report a fault by being true. */
const BAD_WHEN_TRUE =
  /Error|Fail|Recoverable|Terminal|Blocked|Stalled|Stuck|Degraded|Deleting|Terminating|Paused|Not(Ready|Found)|Un(healthy|available|reachable)|Invalid/;
/** Conditions that report a fault by being false. A false condition of any other type, such as Cordoned, may be good. */
const BAD_WHEN_FALSE =
  /Ready|Synced|Available|Healthy|Succe|Reconciled|Valid|Resolved|Connected|Reachable|Responsive|Deleted|Complete|Applied|Accepted|Programmed|Authenticated|Authorized/;

const conditionSchema = z.object({
  type: z.string(),
  status: z.string().optional(),
  reason: z.string().default(''),
  message: z.string().default(''),
});

/** A condition of an unknown type counts if its own reason or message says that something went wrong. */
function isFailing({ type, status, reason, message }: z.output<typeof conditionSchema>): boolean {
  if (!reason && !message) return false;
  if (BAD_WHEN_TRUE.test(type)) return status !== 'False';
  if (status === 'True') return /error|fail/i.test(reason) && !/^No[A-Z]/.test(reason);
  return (
    (status === 'False' && BAD_WHEN_FALSE.test(type)) ||
    (FAILURE_WORDS.test(`${reason} ${message}`) && !/^No[A-Z]/.test(reason))
  );
}

export function failingConditions(object: KubeObject): string[] {
  return valuesAt(object, 'status.conditions')
    .flatMap((value) => conditionSchema.safeParse(value).data ?? [])
    .filter(isFailing)
    .sort((a, b) => Number(!a.message) - Number(!b.message))
    .slice(0, MOST_QUOTED)
    .map(
      ({ type, status, reason, message }) =>
        `Condition ${type}${status ? `=${status}` : ''} says: "${quote(message || reason)}".`,
    );
}

/** Such as `detachError`, `failureMessage` and `errors`, but not `errorCount` or `lastErrorTime`. */
const ERROR_FIELD =
  /\.(\w*(Error|Failure)|error|err|failure)s?(Message|Msg|Reason|Details?|Description)?(\.(message|msg|description))?$/;
const MESSAGE_KEY = /^(\w*Message|message|msg|reason|description|details?)$/;
const BAD_PHASE = /error|fail|degraded|stuck|blocked/i;

function reportsError({ key, field, value, beside, isMapping }: Name): boolean {
  if (
    isMapping ||
    !field.startsWith('status.') ||
    /^status\.conditions|\.(history|atProvider|lastState)\./i.test(field)
  )
    return false;
  if (/^(|none|null|nil|<nil>|false|n\/a|no errors?)$/i.test(value.trim())) return false;
  if (ERROR_FIELD.test(field)) return true;
  if (!MESSAGE_KEY.test(key) || (key === 'reason' && beside.message)) return false;
  const condition = field.includes('onditions.') ? conditionSchema.safeParse(beside).data : undefined;
  if (condition) return isFailing(condition);
  const phases = [beside.phase, beside.state, beside.status].filter((each) => typeof each === 'string');
  return phases.some((each) => BAD_PHASE.test(each)) || FAILURE_WORDS.test(value);
}

/** The fields of the status that report an error, other than its conditions. */
export const failingFields = (object: KubeObject): string[] =>
  uniqueBy(namesOf(object).filter(reportsError), ({ value }) => value)
    .slice(0, MOST_QUOTED)
    .map(({ field, value }) => `Field ${quote(field, 100)} says: "${quote(value)}".`);

const eventsAbout = finderBy<{ uid: string | undefined }>(({ uid }) => [uid ?? '']);

/** The latest Warning Event of each reason. Tenure's own are left out. */
export async function recentWarnings(evidence: Evidence, { metadata }: KubeObject): Promise<string[]> {
  if (!evidence.context.policy.readsSensitive) return [];
  const options = { namespace: evidence.scopeOf(metadata.namespace ?? 'default'), fieldSelector: 'type=Warning' };
  const listed = await evidence.collect('warnings', EVENTS, options, (object) => {
    const event = object as Raw<CoreV1Event>;
    const { involvedObject, reason = '', message, reportingComponent, series, lastTimestamp, eventTime } = event;
    const at = Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? event.metadata.creationTimestamp);
    if (reportingComponent?.startsWith('tenure.dev/') || evidence.context.now() - at > RECENT_MS) return [];
    return [{ uid: involvedObject.uid, at, reason: quote(reason), words: quote(message) }];
  });
  const own = 'objects' in listed ? eventsAbout(listed.objects, metadata.uid) : [];
  return uniqueBy(
    own.toSorted((a, b) => b.at - a.at),
    ({ reason }) => reason,
  )
    .slice(0, MOST_QUOTED)
    .map(({ reason, words }) => `Warning Event ${reason} says: "${words}".`);
}
