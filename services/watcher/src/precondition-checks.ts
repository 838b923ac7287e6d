import { backoffMs } from '@tenure/async';
import { lookUp } from '@tenure/errors';
import { Namespaces, type Kind } from '@tenure/events';
import { NOWHERE, permits, qualifiedPlural, type KubeReader, type Resource } from '@tenure/kube';
import type { PreconditionCheck, Unavailability } from './precondition';
import type { RulesReviews } from './rules-reviews';

const POLL_MS = 3000;
const LONGEST_RETRY_MS = 30_000;
const NAMESPACE_RIGHTS_MS = 60_000;

/**
 * An event will announce the change, so the timer is only a fallback. The first retries are quick, because discovery
 * lags behind the event.
 */
function untilEvent(attempt: number, fallbackMs: number): number {
  return attempt <= 5 ? backoffMs(attempt, undefined, { baseMs: 100 }) : fallbackMs;
}

/**
 * Checks that the API server serves a kind. `getsEvents` says whether CRDs are watched. If not, discovery is polled.
 */
export function kindServed(
  api: KubeReader,
  kind: Kind,
  getsEvents: () => boolean,
  fallbackMs: number,
): PreconditionCheck {
  return {
    async check() {
      try {
        return (await api.serves(kind))
          ? undefined
          : { state: 'absent', why: `${qualifiedPlural(kind)} (${kind.apiVersion}) are not installed` };
      } catch {
        // Discovery only saves requests. The list will say what is wrong.
        return undefined;
      }
    },
    retryMs: (attempt) => (getsEvents() ? untilEvent(attempt, fallbackMs) : POLL_MS),
  };
}

async function isGone(api: KubeReader, name: string): Promise<boolean> {
  return (await lookUp(api.get(Namespaces, { name }))).state === 'absent';
}

/** Checks for a namespace that need not exist, such as Argo CD's. */
export function namespaceExists(
  api: KubeReader,
  name: string,
  getsEvents: () => boolean,
  fallbackMs: number,
): PreconditionCheck {
  return {
    check: async () =>
      (await isGone(api, name)) ? { state: 'absent', why: `namespace ${name} does not exist` } : undefined,
    retryMs: (attempt) =>
      getsEvents() ? fallbackMs : backoffMs(attempt, undefined, { baseMs: 1000, maxMs: LONGEST_RETRY_MS }),
  };
}

/**
 * Checks that Tenure may list something in a namespace, with one rules review for all kinds. With only RoleBindings,
 * Tenure cannot tell a deleted namespace from one in which it has no rights.
 */
export function namespaceReadable(
  api: KubeReader,
  reviews: RulesReviews,
  name: string,
  kinds: Kind[],
): PreconditionCheck {
  const unavailable = (why: string): Unavailability => ({
    state: 'unavailable',
    namespace: name,
    why,
    remedy: `Restore the namespace and Tenure's RoleBinding in it, or take it out of watch.namespaces. The watch resumes by itself.`,
  });
  return {
    async check() {
      try {
        const review = await reviews.of(name, 0);
        // An incomplete review, as with a webhook authorizer, cannot show that a right is missing.
        if (!review.incomplete && !kinds.some((kind) => permits(review, 'list', kind))) {
          return unavailable(`namespace ${name} is deleted, or Tenure may list none of the watched kinds in it`);
        }
        const mayAsk = review.incomplete || permits(review, 'get', Namespaces, name);
        return mayAsk && (await isGone(api, name)) ? unavailable(`namespace ${name} does not exist`) : undefined;
      } catch {
        // A check that failed says nothing against the namespace. The lists will say what is wrong.
        return undefined;
      }
    },
    retryMs: (attempt) => backoffMs(attempt, undefined, { baseMs: 1000, maxMs: LONGEST_RETRY_MS }),
  };
}

/** Checks the right to watch a kind. Hundreds of kinds share one rules review, and none causes a 403. */
export function mayWatch(reviews: RulesReviews, kind: Resource, namespace: string | undefined): PreconditionCheck {
  const why = 'Tenure may not list and watch that kind';
  // Each namespace costs a review of its own, so those are asked less often.
  const maxAgeMs = namespace === undefined ? POLL_MS : NAMESPACE_RIGHTS_MS;
  return {
    // After a review that failed or is incomplete, the list will say what is wrong.
    check: () =>
      reviews.of(namespace ?? NOWHERE, maxAgeMs - 500).then(
        (review) =>
          review.incomplete || ['list', 'watch'].every((verb) => permits(review, verb, kind))
            ? undefined
            : { state: 'unavailable', why },
        () => undefined,
      ),
    retryMs: (attempt) => Math.max(maxAgeMs, Math.min(POLL_MS * attempt, LONGEST_RETRY_MS)),
  };
}
